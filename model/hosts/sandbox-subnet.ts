import ipaddr from "ipaddr.js";
import { NestorError } from "../common/errors";

/** The first three bytes of each /24 that a sandbox may take, by order of preference. */
const POOLS = ["10.77", "172.27", "198.18"];
const WIDEST_REAL_ROUTE = 8;

export const PREFIX_LENGTH = 24;
const HOSTS = { gateway: 1, operator: 2, virtual: 10, firstNode: 11, lastNode: 254 };
export const MOST_NODES = HOSTS.lastNode - HOSTS.firstNode + 1;

/** Very wide routes, such as a VPN's two halves of the internet, are default routes by another name. */
export function isDefaultRoute(destination: string): boolean {
  return destination === "default" || Number(destination.split("/")[1] ?? 32) < WIDEST_REAL_ROUTE;
}

export function overlaps(subnet: string, range: string): boolean {
  const [address, length] = ipaddr.parseCIDR(range.includes("/") ? range : `${range}/32`);
  if (address.kind() !== "ipv4") return false;
  const [ours, ourLength] = ipaddr.parseCIDR(subnet);
  return ours.match(address, Math.min(length, ourLength));
}

/** The search starts where the id says, so that a new sandbox seldom has the addresses of one just removed. */
export function chooseSubnet(id: string, taken: readonly string[]): string {
  const first = Number.parseInt(id.slice(0, 2), 16);
  const candidates = POOLS.flatMap((pool) =>
    Array.from({ length: 256 }, (_, step) => `${pool}.${(first + step) % 256}.0/${PREFIX_LENGTH}`),
  );
  const free = candidates.find((subnet) => !taken.some((range) => overlaps(subnet, range)));
  if (free) return free;
  throw new NestorError(
    `No subnet is free for the sandbox in ${POOLS.map((pool) => `${pool}.0.0/16`).join(", ")}. ` +
      "Remove a route of this machine that covers one, or narrow network.pod_cidr or network.service_cidr.",
  );
}

function hostOf(subnet: string, host: number): string {
  return subnet.replace(/\d+\/\d+$/, String(host));
}

export function reservedAddress(subnet: string, use: "gateway" | "operator" | "virtual"): string {
  return hostOf(subnet, HOSTS[use]);
}

export type Leases = Readonly<Record<string, string>>;

/** Gives an address to each name that has none. A name keeps its address, also while its node is away. */
export function lease(subnet: string, leases: Leases, names: readonly string[]): Leases {
  const all = new Map(Object.entries(leases));
  for (const name of names) {
    if (all.has(name)) continue;
    const host = HOSTS.firstNode + all.size;
    if (host > HOSTS.lastNode) {
      throw new NestorError(
        `The sandbox has no address left for ${name}: it serves ${all.size} node names in its lifetime. ` +
          "Declare fewer nodes, or destroy the bench and mount it again.",
      );
    }
    all.set(name, hostOf(subnet, host));
  }
  return Object.fromEntries(all);
}
