import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { NestorError, Unreachable } from "../../model/errors";
import type { TopologyNode } from "../../model/topology/types";
import { run } from "../process";
import type { Stack } from "../stack";
import type { Driver } from "./driver";

function declared({ topology, file }: Stack, name: string): TopologyNode {
  const node = [...topology.nodes, ...topology.retiredNodes].find((candidate) => candidate.name === name);
  if (!node) throw new Unreachable(`${name} is not in ${file}, so there is no way to reach it.`);
  return node;
}

/** The address behind a name, which may be an alias in the operator's SSH configuration. */
async function resolveHost(host: string): Promise<string | undefined> {
  const real = /^hostname (.+)$/m.exec(await run("ssh", ["-G", "--", host]))?.[1] ?? host;
  return lookup(real, { family: 4 }).then(
    ({ address }) => address,
    () => undefined,
  );
}

/** Servers that are already there. */
export const existingDriver: Driver = {
  async sshRoute(stack, name) {
    const node = declared(stack, name);
    return { ...node.ssh, host: node.address ?? node.name };
  },

  async clusterAddress(stack, name, reported) {
    const host = declared(stack, name).address ?? name;
    const dialled = isIP(host) ? host : await resolveHost(host);
    // Behind NAT or a tunnel, the address that we dial is not one of the node's own.
    const address = dialled && reported.includes(dialled) ? dialled : reported[0];
    if (!address) throw new NestorError(`${name} has no IPv4 address. Give it one.`);
    return address;
  },

  async virtualAddress({ topology }) {
    return topology.network.balancer?.vip;
  },

  async reach(_stack, target) {
    return target;
  },
};
