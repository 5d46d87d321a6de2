// What this machine can dial by itself. It is read off the SSH routes and never probed: here, a cluster address may belong to another machine.
import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import type { IdentityRecord } from "../../model/hosts/identity";
import { hiddenHost, type DialledNode, type Dialling } from "../../model/hosts/reach";
import type { TopologyNode } from "../../model/topology/types";
import { run } from "../system/process";
import type { Stack } from "../stack";

type BoundHosts = IdentityRecord["hosts"];

const known = new WeakMap<TopologyNode, Promise<Dialling>>();

async function addressOf(host: string): Promise<string | undefined> {
  if (isIP(host)) return host;
  return (await lookup(host, { family: 4 }).catch(() => undefined))?.address;
}

/** The operator's SSH configuration may give a name another host, or a jump of its own. */
async function readDialling({ name, address, ssh }: TopologyNode): Promise<Dialling> {
  const settings = await run("ssh", ["-G", "--", address ?? name]);
  const host = /^hostname (.+)$/m.exec(settings)?.[1] ?? address ?? name;
  const jumps = ssh.bastion !== undefined || /^proxy(jump|command) /m.test(settings);
  return { host, jumps, resolved: await addressOf(host) };
}

export function diallingOf(node: TopologyNode): Promise<Dialling> {
  const dialling = known.get(node) ?? readDialling(node);
  known.set(node, dialling);
  return dialling;
}

/** The bound servers. A bench has none: its driver brings the way to its machines. */
export function dialledNodes({ topology }: Stack, hosts: BoundHosts): Promise<DialledNode[]> {
  const servers = topology.driver === "existing" ? [...topology.nodes, ...topology.retiredNodes] : [];
  return Promise.all(
    servers.flatMap((node) => {
      const { name, roles } = node;
      const address = hosts[name]?.address;
      const facts = { name, declared: node.address ?? name, control: roles.includes("control") };
      return address ? diallingOf(node).then((dialling) => ({ ...facts, ...dialling, address })) : [];
    }),
  );
}

/** What a node must dial for us to reach `host`, or `undefined` if this machine dials it by itself. */
export async function hiddenHostOf(stack: Stack, hosts: BoundHosts, host: string): Promise<string | undefined> {
  const nodes = await dialledNodes(stack, hosts);
  if (nodes.length === 0) return undefined;
  return hiddenHost({ host, resolved: await addressOf(host) }, nodes, stack.topology.network.balancer?.vip);
}
