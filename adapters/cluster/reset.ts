import { refuseUnlessDisposable } from "../../model/topology/destruction";
import { NestorError, Refusal } from "../../model/common/errors";
import { controlMembers } from "../../model/cluster/hosts";
import { forgetCluster } from "../kube/credentials";
import { requireRecord, updateRecord } from "../stack/identity-record";
import type { Stack } from "../stack";
import { connect } from "./connect";
import { leaveCluster, resetNodes } from "./leave";
import { observeCluster, observeHosts } from "./observe";
import type { Work } from "./session";

export function refuseUnlessResettable(stack: Stack, what: string): void {
  refuseUnlessDisposable(stack.topology, what);
  if (requireRecord(stack).adopted) {
    throw new Refusal(`${what} needs a cluster that nestor created, and that of ${stack.name} is adopted.`);
  }
}

/** Returns every node to bare Debian, and unbinds the stack from the cluster that is gone. */
export async function resetCluster(work: Work): Promise<void> {
  refuseUnlessResettable(work.stack, "resetting the nodes");
  const hosts = await observeHosts(work);
  const bound = Object.entries(hosts.record.hosts).filter(([, { marked }]) => marked);
  const unreachable = bound.map(([name]) => name).filter((name) => !hosts.nodes.has(name));
  if (unreachable.length > 0) {
    throw new NestorError(
      `${unreachable.join(", ")} does not answer over SSH, so no node was reset. \`nestor up\` starts a stopped machine, ` +
        "and `nestor destroy` needs none.",
    );
  }
  await updateRecord(work.stack, (record) => ({ ...record, resetting: true }));
  if (bound.length > 0)
    await resetNodes(
      work,
      bound.map(([name]) => name),
      true,
    );
  await forgetCluster(work.stack);
  await updateRecord(work.stack, (record) => ({ ...record, resetting: undefined }));
}

/** Takes one node out of the cluster and back to bare Debian. It stays the stack's, and the next `up` joins it. */
export async function resetOneNode(work: Work, node: string): Promise<void> {
  refuseUnlessResettable(work.stack, `resetting ${node}`);
  const hosts = await observeHosts(work);
  if (!hosts.nodes.has(node)) throw new NestorError(`${node} does not answer over SSH, so it can't be reset.`);
  const members = controlMembers(hosts);
  if (!hosts.record.fingerprint || members.length === 0) return resetNodes(work, [node], true);
  if (members.every((name) => name === node)) {
    throw new Refusal(
      `${node} is the only control node that answers, and the cluster would go with it. ` +
        `To reset all nodes, run \`nestor rollback bootstrap --cascade -s ${work.stack.name}\`.`,
    );
  }
  const session = await connect(work, hosts);
  await leaveCluster(session, await observeCluster(session, hosts), node, { bare: true, force: true });
}
