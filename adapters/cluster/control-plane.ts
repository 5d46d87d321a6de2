import { NestorError } from "../../model/common/errors";
import { controlMembers, namesOf, refuseForeignMembers } from "../../model/cluster/hosts";
import type { HostsView } from "../../model/cluster/state";
import { recoveryHint } from "../../model/hosts/identity";
import { controlNodes } from "../../model/topology/nodes";
import { requireRecord } from "../stack/identity-record";
import type { Stack } from "../stack";
import { observeHosts } from "./observe";
import type { Work } from "./session";

export interface ControlPlane {
  readonly hosts: HostsView;
  /** The control nodes that answer. There is at least one. */
  readonly members: readonly string[];
}

export function requireCluster(stack: Stack): string {
  const { fingerprint } = requireRecord(stack);
  if (fingerprint) return fingerprint;
  throw new NestorError(
    `The stack ${stack.name} has no cluster yet. Run \`nestor up -s ${stack.name}\`. ${recoveryHint(stack.name)}`,
  );
}

/** Read over SSH alone, since the API may be the very thing to fix. */
export async function observeControlPlane(work: Work): Promise<ControlPlane> {
  requireCluster(work.stack);
  const hosts = await observeHosts(work);
  refuseForeignMembers(hosts);
  const members = controlMembers(hosts);
  if (members.length > 0) return { hosts, members };
  throw new NestorError(
    `No control node of ${work.stack.name} both answers over SSH and is in the cluster. ` +
      "If they are all lost, reinstall those alone, and run `nestor backup restore`.",
  );
}

export function requireAllControlNodes({ hosts }: ControlPlane, what: string): void {
  const { topology, record, nodes } = hosts;
  const unreachable = namesOf(controlNodes(topology)).filter((name) => record.hosts[name] && !nodes.has(name));
  if (unreachable.length === 0) return;
  throw new NestorError(
    `${what} needs every control node, and ${unreachable.join(", ")} does not answer over SSH. Nothing was changed. ` +
      "Bring it back or, if it is lost for good, mark it `retire: true`.",
  );
}
