// Which of a site's addresses the operator's machine can dial, as its way to each node shows.
import { IPv4 } from "ipaddr.js";
import { isIpv4 } from "../topology/addresses";

interface Named {
  readonly host: string;
  /** Its address as this machine resolves it, if it does. */
  readonly resolved?: string;
}

/** Where ssh goes for a node. */
export interface Dialling extends Named {
  /** Through a bastion. */
  readonly jumps: boolean;
}

export interface DialledNode extends Dialling {
  readonly name: string;
  /** What the topology calls it, which may be an alias of ssh's. */
  readonly declared: string;
  readonly control: boolean;
  /** Its address in the cluster. */
  readonly address: string;
}

/** This machine dials the node at its address in the cluster, and so is on the cluster's network. */
export function isDirect({ jumps, resolved, address }: Dialling & { readonly address: string }): boolean {
  return !jumps && resolved === address;
}

function rangeOf(address: string): string | undefined {
  return isIpv4(address) ? IPv4.parse(address).range() : undefined;
}

/** What a node must dial for us to reach `host`, or `undefined` if this machine dials it by itself. */
export function hiddenHost(
  { host, resolved }: Named,
  nodes: readonly DialledNode[],
  vip: string | undefined,
): string | undefined {
  // Loopback is the operator's own tunnel, and what ssh dials with no jump is within reach.
  if (resolved && (resolved === "::1" || rangeOf(resolved) === "loopback")) return undefined;
  if (resolved && nodes.some((node) => !node.jumps && node.resolved === resolved)) return undefined;
  const holder = nodes.find(({ name, declared, address }) => address === resolved || [name, declared].includes(host));
  if (holder) return isDirect(holder) ? undefined : holder.address;
  if (nodes.filter(({ control }) => control).every(isDirect)) return undefined;
  return !resolved || resolved === vip || rangeOf(resolved) === "private" ? host : undefined;
}
