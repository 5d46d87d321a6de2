import { NestorError } from "../../model/common/errors";
import { controlMembers } from "../../model/cluster/hosts";
import { refuseQuorumLoss } from "../../model/cluster/removal";
import type { ClusterView, EtcdMember, HostsView } from "../../model/cluster/state";
import { describeFailure, type Outcome } from "../system/process";
import { eventually } from "../system/wait";
import type { Session } from "./session";

const PKI = "/etc/kubernetes/pki/etcd";
const LOCAL = "--endpoints=https://127.0.0.1:2379";
const ETCDCTL = [
  "etcdctl",
  `--cacert=${PKI}/ca.crt`,
  `--cert=${PKI}/healthcheck-client.crt`,
  `--key=${PKI}/healthcheck-client.key`,
  "--command-timeout=4s",
];

/** Runs etcdctl in the etcd pod of one member after another, until one gives an answer that `accept` takes. */
async function etcdctl(
  { kubectl }: Session,
  via: readonly string[],
  args: readonly string[],
  accept: (outcome: Outcome) => boolean = ({ exitCode }) => exitCode === 0,
): Promise<string> {
  let cause = "no other control node answers";
  for (const node of via) {
    const exec = ["exec", "-n", "kube-system", `etcd-${node}`, "--", ...ETCDCTL, ...args];
    const outcome = await kubectl.attempt(exec, { timeoutSeconds: 30 });
    if (accept(outcome)) return outcome.stdout;
    cause = `${node}: ${describeFailure(outcome)}`;
  }
  throw new NestorError(`etcdctl ${args.slice(0, 2).join(" ")} failed. ${cause}`);
}

/** Not JSON, whose 64-bit ids would lose digits. */
async function memberRows(session: Session, via: readonly string[]): Promise<string[][]> {
  const lines = (await etcdctl(session, via, ["member", "list", LOCAL])).trim().split("\n");
  return lines.map((line) => line.split(", "));
}

/** Those of `nodes` that etcd does not list. */
export async function outsideEtcd(session: Session, view: HostsView, nodes: readonly string[]): Promise<string[]> {
  const others = controlMembers(view).filter((name) => !nodes.includes(name));
  if (nodes.length === 0 || others.length === 0) return [];
  const rows = await memberRows(session, others);
  return nodes.filter((node) => !rows.some(([, , name]) => name === node));
}

async function listMembers(session: Session, via: readonly string[]): Promise<EtcdMember[]> {
  const rows = await memberRows(session, via);
  const endpoints = rows.flatMap(([, , , , client]) => client || []);
  const probe = ["endpoint", "health", `--endpoints=${endpoints.join(",")}`, "--write-out=json"];
  // It exits 1 when a member is down, and still reports on each.
  const report = await etcdctl(session, via, probe, ({ stdout }) => stdout.startsWith("["));
  const health = JSON.parse(report) as { endpoint: string; health: boolean }[];
  return rows.map(([id = "", , name = "", peer = "", client, learner]) => ({
    id,
    name,
    address: URL.canParse(peer) ? new URL(peer).hostname : "",
    learner: learner === "true",
    healthy: health.some((entry) => entry.endpoint === client && entry.health),
  }));
}

export function awaitHealthyEtcd(session: Session, view: HostsView): Promise<void> {
  return eventually("every etcd member to be healthy", 120, async () => {
    const down = (await listMembers(session, controlMembers(view))).filter(({ healthy }) => !healthy);
    if (down.length === 0) return;
    const names = down.map(({ name, address }) => name || address).join(", ");
    throw new NestorError(`${names} is not. Bring it back, or take it out of the topology.`);
  });
}

/** The node's etcd member, if it has one. Refuses if the cluster could not do without it. */
export async function removableMember(
  session: Session,
  view: ClusterView,
  node: string,
): Promise<EtcdMember | undefined> {
  const members = await eventually("etcd", 60, () => listMembers(session, controlMembers(view)));
  const address = view.record.hosts[node]?.address;
  const member = members.find((candidate) =>
    candidate.name ? candidate.name === node : candidate.address === address,
  );
  if (member) refuseQuorumLoss(node, member, members);
  return member;
}

/** etcd turns a removal down for a few seconds after any member has connected. */
export function removeEtcdMember(session: Session, view: ClusterView, node: string): Promise<void> {
  const others = controlMembers(view).filter((name) => name !== node);
  return eventually(`etcd to let ${node} go`, 90, async () => {
    const member = await removableMember(session, view, node);
    if (!member) return;
    session.progress(`taking ${node} out of etcd`);
    await etcdctl(session, others, ["member", "remove", member.id, LOCAL]);
  });
}
