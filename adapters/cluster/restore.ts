import { messageOf, NestorError } from "../../model/common/errors";
import { revisionAfterRestore } from "../../model/cluster/etcd-snapshot";
import { namesOf, nodesWhere } from "../../model/cluster/hosts";
import { runPlaybook } from "../ansible/run";
import { eventually } from "../system/wait";
import { connect } from "./connect";
import type { ControlPlane } from "./control-plane";
import { awaitHealthyEtcd } from "./etcd";
import { liveNodesOf } from "./observe";
import type { Work } from "./session";

/** Makes a new etcd of the control nodes, from a verified file. Returns the nodes that only the snapshot knows. */
export async function restoreEtcd(work: Work, { hosts, members }: ControlPlane, file: string): Promise<string[]> {
  const { stack, log, progress } = work;
  const declared = namesOf(stack.topology.nodes);
  const kept = members.filter((name) => declared.includes(name));
  if (kept.length < members.length) {
    const leaving = members.filter((name) => !kept.includes(name)).join(", ");
    throw new NestorError(`${leaving} is out of the topology, but still runs etcd. List it again, or power it off.`);
  }
  const peers = Object.fromEntries(kept.map((name) => [name, `https://${hosts.record.hosts[name]?.address}:2380`]));
  const restore = { file, peers, revision: revisionAfterRestore(Date.now()) };
  const limit = nodesWhere(hosts, declared, ({ member }) => member);
  progress(`restoring etcd on ${kept.join(", ")}`);
  await runPlaybook(stack, "etcd-restore", { limit, vars: { restore }, log }).catch((error: unknown) => {
    throw new NestorError(`${messageOf(error)}\nFix that, and run the same restore again.`);
  });
  const session = await connect(work, hosts);
  await awaitHealthyEtcd(session, hosts);
  const live = await eventually("the API", 120, () => liveNodesOf(session.kubectl));
  return namesOf(live).filter((name) => !declared.includes(name));
}
