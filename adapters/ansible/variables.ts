import { lookup } from "node:dns/promises";
import { NestorError } from "../../model/common/errors";
import { clusterSettings, type ClusterSettings } from "../../model/cluster/kubeadm-settings";
import { readRecord } from "../stack/identity-record";
import { driverOf } from "../machines/driver";
import type { Stack } from "../stack";
import { mapStrings } from "../../model/upstream/objects";

/** An external balancer may be declared by its name alone, and /etc/hosts needs an address. */
async function balancerAddress(stack: Stack): Promise<string | undefined> {
  const { balancer, controlPlaneEndpoint: name } = stack.topology.network;
  if (!balancer) return undefined;
  const vip = await (await driverOf(stack)).virtualAddress(stack);
  if (vip || balancer.mode === "keepalived") return vip;
  if (!name) {
    throw new NestorError(
      `The external balancer has no address. Set network.control_plane_lb.vip in ${stack.file}, or use mode keepalived.`,
    );
  }
  const found = await lookup(name, { family: 4, all: true }).catch(() => {
    throw new NestorError(`${name} has no IPv4 address from here. Set network.control_plane_lb.vip in ${stack.file}.`);
  });
  return found.map(({ address }) => address).sort()[0];
}

/** What every playbook knows of the stack, as the variable `nestor`. */
export async function settingsOf(stack: Stack): Promise<ClusterSettings> {
  return clusterSettings(stack.topology, readRecord(stack), await balancerAddress(stack));
}

/** JSON keeps `false` a boolean, and the mark keeps Ansible from reading a string as a template. */
export function serializeVariables(variables: Readonly<Record<string, unknown>>): string {
  return JSON.stringify(mapStrings(variables, (text) => ({ __ansible_unsafe: text })));
}
