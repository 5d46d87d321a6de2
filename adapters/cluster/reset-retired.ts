// A server that was down when it was retired still has all that it had as a member.
import { Refusal, NestorError } from "../../model/common/errors";
import { refuseForeignMembers } from "../../model/cluster/hosts";
import { markerOf } from "../../model/hosts/identity";
import type { HostFacts } from "../../model/hosts/preflight";
import type { TopologyNode } from "../../model/topology/types";
import { bindHosts } from "../hosts/register";
import { surveyHosts } from "../hosts/survey";
import type { Stack } from "../stack";
import { requireRecord } from "../stack/identity-record";
import { connect } from "./connect";
import { leaveCluster, refuseLastCopies, releaseHost } from "./leave";
import { observeCluster, observeHosts } from "./observe";
import type { Work } from "./session";

/** Changes nothing. Undefined if the server has nothing of a cluster left. */
export async function verifyRetired(stack: Stack, node: TopologyNode): Promise<HostFacts | undefined> {
  const { name } = node;
  const record = requireRecord(stack);
  if (record.adopted)
    throw new Refusal(`the cluster is adopted, so nestor resets none of its servers. Reinstall ${name}.`);
  if (record.hosts[name]) {
    throw new Refusal(`${name} is still in the cluster. \`nestor up -s ${stack.name}\` drains it and resets it.`);
  }
  const { hosts, unreachable } = await surveyHosts(stack, { nodes: [node] });
  const [host] = hosts;
  if (!host) throw new NestorError(`${name} can't be reset: ${unreachable[0]?.reason}`);
  const sharesKey = (other: string): boolean =>
    record.hosts[other]?.hostKeys.some((key) => host.hostKeys.includes(key)) ?? false;
  const member = Object.keys(record.hosts).find(sharesKey);
  if (member) throw new Refusal(`the address of ${name} leads to ${member}, which is a member. Fix it.`);
  if (host.marker === markerOf(record)) return host;
  if (!host.marker && !host.runsKubernetes) return undefined;
  throw new Refusal(`${name} is not this stack's: expected the marker "${markerOf(record)}", found "${host.marker}".`);
}

/** Its kubelet may have registered again since it came back, and been given pods. */
export async function resetRetired(work: Work, host: HostFacts): Promise<void> {
  await bindHosts(work.stack, [host]);
  const hosts = await observeHosts(work);
  refuseForeignMembers(hosts);
  const session = await connect(work, hosts);
  const view = await observeCluster(session, hosts);
  await refuseLastCopies(session, view, [host.node]);
  await leaveCluster(session, view, host.node, { bare: true });
  await releaseHost(work, host.node, true);
}
