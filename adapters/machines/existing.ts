import { NestorError, Unreachable } from "../../model/common/errors";
import { chooseAddress } from "../../model/hosts/host-network";
import type { TopologyNode } from "../../model/topology/types";
import { diallingOf } from "./dialling";
import { readRecord } from "../stack/identity-record";
import type { Stack } from "../stack";
import type { Driver } from "./types";

function declared({ topology, file }: Stack, name: string): TopologyNode {
  const node = [...topology.nodes, ...topology.retiredNodes].find((candidate) => candidate.name === name);
  if (!node) throw new Unreachable(`${name} is not in ${file}, so there is no way to reach it.`);
  return node;
}

/** Servers that are already there. */
export const existingDriver: Driver = {
  async sshRoute(stack, name) {
    const node = declared(stack, name);
    return { ...node.ssh, host: node.address ?? node.name };
  },

  async clusterAddress(stack, name, _reported, devices = []) {
    const node = declared(stack, name);
    const address = chooseAddress(devices, {
      named: node.privateAddress,
      recorded: readRecord(stack)?.hosts[name]?.address,
      dialled: (await diallingOf(node)).resolved,
      vip: stack.topology.network.balancer?.vip,
    });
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
