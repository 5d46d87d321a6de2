import { Refusal } from "../common/errors";
import { API_SERVER_PORT } from "./kubeadm-settings";
import { longDiskTestHour, rebootTimes } from "./timetable";
import { contains, isIpv4, networkOf } from "../topology/addresses";
import type { HardeningTag, Topology, TopologyNode } from "../topology/types";

/** A container has no audit log of its own, and Debian starts smartd on bare metal only. */
export const CANNOT_RUN_IN: Partial<Record<HardeningTag, readonly ("container" | "vm")[]>> = {
  audit: ["container"],
  smart: ["container", "vm"],
};

/** Turns the firewall off, unless it is cancelled. */
export const FIREWALL_UNDO_UNIT = "nestor-firewall-undo";

/** Our SSH connection, as the node sees it. */
export interface Arrival {
  /** A bastion's, if there is one. Absent where SSH does not come over IP. */
  readonly from?: string;
  readonly port: number;
  /** It comes from the node itself, as when that is its own bastion. No firewall stops that. */
  readonly isLocal: boolean;
}

/** What the role `hardening` is told of one node. */
export interface NodeHardening {
  readonly rebootTime: string;
  readonly longDiskTestHour: string;
  readonly sshPort: number;
  readonly neverBanned: readonly string[];
  /** As `ufw show added` prints them. */
  readonly firewall: readonly string[];
}

/** From SSH_CONNECTION: the client's address and port, then the server's. */
export function arrivalOf(connection: string): Arrival {
  const [from = "", , to, port] = connection.trim().split(" ");
  if (!/[.:]/.test(from)) return { port: 22, isLocal: false };
  return { from: from.replace(/%.*/, ""), port: Number(port), isLocal: from === to || contains("127.0.0.0/8", from) };
}

/** The node that is `node`'s bastion, if a node is: the one that its connection comes from. */
export function bastionNodeOf(
  node: string,
  { from, isLocal }: Arrival,
  addresses: Readonly<Record<string, string>>,
): string | undefined {
  return isLocal ? node : Object.keys(addresses).find((name) => addresses[name] === from);
}

/** ufw prints a range from its first address, and a single address bare. */
function sourceOf(cidr: string): string {
  return networkOf(cidr).replace(/\/32$/, "");
}

export function allowRule(source: string): string {
  return `allow from ${source}`;
}

function shutOut(node: string, from: string, adminCidr: string): Refusal {
  const remedy = isIpv4(from)
    ? "Widen that range."
    : "That range is IPv4 only: connect over IPv4 (an IPv4 address in the topology, or `AddressFamily inet` in your " +
      "SSH configuration), or take admin_cidr out.";
  return new Refusal(
    `${node} sees you come from ${from}, which hardening.admin_cidr (${adminCidr}) leaves out. ` +
      `The firewall would shut you out, so it was not changed. ${remedy}`,
  );
}

function firewallOf(
  topology: Topology,
  node: TopologyNode,
  peers: readonly string[],
  arrivals: readonly Arrival[],
): string[] {
  const { clusterCidr, adminCidr } = topology.hardening;
  const ranges = [topology.network.podCidr, clusterCidr ?? []].flat();
  const admins = adminCidr?.endsWith("/0") ? undefined : adminCidr;
  const outside = arrivals.flatMap(({ from, port, isLocal }) => (from && !isLocal ? { from, port } : []));
  for (const { from } of outside) {
    if (admins && ![admins, ...ranges].some((cidr) => contains(cidr, from)) && !peers.includes(from)) {
      throw shutOut(node.name, from, admins);
    }
  }
  const ssh = (source: string, port: number): string => `from ${source} to any port ${port} proto tcp`;
  const spared = outside.map(({ from, port }) => ssh(from, port));
  const limited = arrivals.map(({ port }) => (admins ? ssh(sourceOf(admins), port) : `${port}/tcp`));
  return [
    ...[...ranges.map(sourceOf), ...peers].map(allowRule),
    // The operator and an external balancer may come from anywhere, and the API asks each for credentials.
    ...(node.roles.includes("control") ? [`allow ${API_SERVER_PORT}/tcp`] : []),
    // Spared the rate limit, which a run of nestor could reach.
    ...spared.map((traffic) => `allow ${traffic}`),
    // ufw keeps one rule for each source and port.
    ...limited.filter((traffic) => !spared.includes(traffic)).map((traffic) => `limit ${traffic}`),
  ];
}

/** `peers` are the addresses of all the nodes, and the VIP. On a bastion, the hop arrives too. */
export function nodeHardening(
  topology: Topology,
  node: TopologyNode,
  peers: readonly string[],
  arrivals: readonly [Arrival, ...Arrival[]],
): NodeHardening {
  const rebootTime = rebootTimes(topology)[node.name] as string;
  return {
    rebootTime,
    longDiskTestHour: longDiskTestHour(rebootTime),
    sshPort: arrivals[0].port,
    neverBanned: [...new Set([...peers, ...arrivals.flatMap(({ from }) => from ?? [])])],
    firewall: topology.hardening.tags.includes("ufw") ? [...new Set(firewallOf(topology, node, peers, arrivals))] : [],
  };
}

/** As postfix takes it. The brackets keep it from looking for the host's MX record. */
export function relayHostOf(hostAndPort: string): string {
  return hostAndPort.replace(/^[^:]+/, "[$&]");
}
