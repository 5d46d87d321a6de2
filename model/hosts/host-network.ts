// A host's addresses and routes: which address it has in the cluster, and what the cluster's ranges would hide.
import { contains, prefixLength, rangesOverlap } from "../topology/addresses";
import type { Network } from "../topology/types";

export interface HostAddress {
  readonly address: string;
  readonly device: string;
  /** A VPN's, or another tunnel's. */
  readonly tunnel: boolean;
}

interface HostRoute {
  readonly range: string;
  readonly device: string;
  /** Through a gateway, and not on the link. */
  readonly routed: boolean;
}

export interface HostNetwork {
  /** Those on the default route's device come first. */
  readonly addresses: readonly HostAddress[];
  readonly routes: readonly HostRoute[];
  /** Where it sees our SSH connection come from. */
  readonly client: string;
}

const TUNNEL_DEVICE = /^(tailscale|wg|tun|tap|zt|nebula|ppp)/;
/** Shared address space, which Tailscale and its like hand out. */
const TUNNEL_RANGE = "100.64.0.0/10";
const CLUSTER_DEVICE = /^(cni|cilium_|lxc|kube-|flannel|cali)/;
const CONTAINER_DEVICE = /^(docker|podman|virbr|br-[\da-f]{12}$)/;

/** From what `ip -o` prints for links, for IPv4 addresses and for the routes of every table. */
export function parseHostNetwork(printed: Record<"links" | "addresses" | "routes" | "client", string>): HostNetwork {
  const bare = [...printed.links.matchAll(/^\d+:\s+([^\s:@]+).* link\/(none|ppp|ipip|gre)\b/gm)].map((link) => link[1]);
  const outward = /^default (?!.* table ).*?dev (\S+)/m.exec(printed.routes)?.[1];
  const addresses = [...printed.addresses.matchAll(/^\d+:\s+(\S+)\s+inet ([\d.]+)/gm)]
    .map(([, device = "", address = ""]) => {
      const tunnel = bare.includes(device) || TUNNEL_DEVICE.test(device) || contains(TUNNEL_RANGE, address);
      return { address, device, tunnel };
    })
    .sort((one, other) => Number(other.device === outward) - Number(one.device === outward));
  const routes = [...printed.routes.matchAll(/^([\d.]+)(\/\d+)? (.*?)dev (\S+)/gm)].map(
    ([, start = "", length = "/32", way = "", device = ""]) => ({
      range: start + length,
      device,
      routed: way.includes("via "),
    }),
  );
  return { addresses, routes, client: printed.client.split(" ")[0] ?? "" };
}

interface Hints {
  /** `private_address`. */
  readonly named?: string;
  readonly recorded?: string;
  readonly dialled?: string;
  readonly vip?: string;
}

/** A tunnel's address comes last, and only so that the preflight can name it. */
export function chooseAddress(
  addresses: readonly HostAddress[],
  { named, recorded, dialled, vip }: Hints,
): string | undefined {
  const own = addresses.filter(
    ({ address, device }) => address !== vip && !CLUSTER_DEVICE.test(device) && !CONTAINER_DEVICE.test(device),
  );
  const plain = own.filter(({ tunnel }) => !tunnel);
  const held = addresses.find(({ address }) => address === recorded);
  return named ?? (held ?? plain.find(({ address }) => address === dialled) ?? plain[0] ?? own[0])?.address;
}

export type Ranges = Pick<Network, "podCidr" | "serviceCidr">;

/** One line for each range that would take something away from the host. */
export function rangeClashes({ addresses, routes, client }: HostNetwork, { podCidr, serviceCidr }: Ranges): string[] {
  const foreign = ({ device }: { device: string }): boolean => !CLUSTER_DEVICE.test(device);
  return Object.entries({ pod_cidr: podCidr, service_cidr: serviceCidr }).flatMap(([key, range]) => {
    // A wider route through a gateway, such as 10.0.0.0/8, does not say that anything lives in the range.
    const hides = (route: HostRoute): boolean =>
      rangesOverlap(route.range, range) && (!route.routed || prefixLength(route.range) >= prefixLength(range));
    const address = addresses.filter(foreign).find((own) => contains(range, own.address));
    const route = routes.filter(foreign).find(hides);
    const hidden =
      (address && `its address ${address.address} on ${address.device}`) ??
      (route && `its route to ${route.range} on ${route.device}`) ??
      (contains(range, client) ? `${client}, where your SSH connection comes from` : undefined);
    return hidden ? `network.${key} (${range}) overlaps ${hidden}` : [];
  });
}

/** The device on whose own link the address lies, with no gateway between. */
export function linkOf({ routes }: HostNetwork, address: string): string | undefined {
  const direct = routes.filter(({ range, routed }) => !routed && contains(range, address));
  return direct.sort((one, other) => prefixLength(other.range) - prefixLength(one.range))[0]?.device;
}
