import { NestorError, Unreachable } from "../../../model/common/errors";
import { nodeOfVm, vmName, vmPrefix } from "../../../model/hosts/lima/names";
import { GUEST_USER } from "../../../model/hosts/lima/template";
import { overlaps } from "../../../model/hosts/sandbox-subnet";
import { readRecord, requireRecord, updateRecord } from "../../stack/identity-record";
import type { Driver, Machine, Provisioner } from "../types";
import type { Stack } from "../../stack";
import { leasesOf, leaseVip, releaseLeases, sharedSubnet } from "./leases";
import { findInstance, limaHome, listInstances, type Instance } from "./limactl";
import { apiPort, LOOPBACK, openTunnel, restoreApiForward, restoreTunnels, tunnelPort } from "./tunnels";
import { deleteDisks, deleteVm, startVm, stopVm } from "./vm";

function statusOf({ status }: Instance): Machine["status"] {
  if (status === "Running") return "running";
  return status === "Stopped" ? "stopped" : "broken";
}

function instancesOf(stack: Stack, id: string): Promise<Instance[]> {
  return listInstances(stack, (name) => name.startsWith(vmPrefix(id)));
}

async function prepared(stack: Stack): Promise<string> {
  const { id } = readRecord(stack) ?? (await updateRecord(stack));
  await (await import("./prerequisites")).requireLimaHost(stack, id);
  if (stack.topology.network.balancer) await leaseVip(id);
  return id;
}

/** Any change of a VM may end the tunnels that it carried. */
async function changeVms(stack: Stack, change: (id: string) => Promise<void>): Promise<void> {
  const id = readRecord(stack)?.id;
  if (!id) return;
  await change(id);
  await restoreTunnels(stack, id);
}

const provisioner: Provisioner = {
  whereabouts: () => ({ folder: limaHome(), variable: "LIMA_HOME" }),
  async list(stack) {
    const id = readRecord(stack)?.id;
    if (!id) return [];
    return (await instancesOf(stack, id)).map((vm) => ({ node: nodeOfVm(id, vm.name), status: statusOf(vm) }));
  },
  async prepare(stack) {
    await restoreTunnels(stack, await prepared(stack));
  },
  async start(stack, node) {
    await prepared(stack);
    await changeVms(stack, (id) => startVm(stack, id, node));
  },
  stop: (stack, node) =>
    changeVms(stack, async (id) => {
      const instance = await findInstance(stack, vmName(id, node));
      if (instance) await stopVm(stack, instance);
    }),
  remove: (stack, node) => changeVms(stack, (id) => deleteVm(stack, vmName(id, node))),
  removeAll: (stack) =>
    changeVms(stack, async (id) => {
      // In turn, and those without a lima.yaml first: each delete reads every other VM's folder.
      const instances = (await instancesOf(stack, id)).sort(
        (one, other) => Number(!!one.hostname) - Number(!!other.hostname),
      );
      for (const { name } of instances) await deleteVm(stack, name);
      await deleteDisks(stack, vmPrefix(id));
      await releaseLeases(id);
    }),
};

export const limaDriver: Driver = {
  provisioner,

  async sshRoute(stack, node) {
    const id = readRecord(stack)?.id;
    const instance = id ? await findInstance(stack, vmName(id, node)) : undefined;
    if (!id || instance?.status !== "Running" || !instance.hostname) {
      const state = instance ? `is ${statusOf(instance)}` : "does not exist";
      throw new Unreachable(`The VM of ${node} ${state}. Run \`nestor up -s ${stack.name}\`.`);
    }
    // A task may have rebooted the guest since the run began.
    await restoreApiForward(instance);
    await restoreTunnels(stack, id);
    return { host: instance.hostname, user: GUEST_USER, configFile: instance.sshConfigFile };
  },

  async clusterAddress(stack, node, reported) {
    const { vip } = leasesOf(requireRecord(stack).id);
    const subnet = sharedSubnet();
    const address = reported.find((candidate) => candidate !== vip && overlaps(subnet, candidate));
    if (address) return address;
    throw new NestorError(
      `The VM of ${node} has ${reported.join(", ") || "no address"}, and nothing on ${subnet}, where VMs reach each ` +
        "other. Stop it with limactl and run `nestor up` again.",
    );
  },

  async virtualAddress(stack) {
    const { balancer } = stack.topology.network;
    if (balancer?.mode === "external" && balancer.vip) return balancer.vip;
    const id = balancer && readRecord(stack)?.id;
    return id ? leasesOf(id).vip : undefined;
  },

  async reach(stack, target) {
    const { id, hosts } = requireRecord(stack);
    const node = Object.keys(hosts).find((name) => hosts[name]?.address === target.host);
    const isApi = node && target.port === stack.topology.network.controlPlanePort;
    if (!isApi) return openTunnel(stack, id, target);
    const instance = await findInstance(stack, vmName(id, node));
    if (instance) await restoreApiForward(instance);
    return { host: LOOPBACK, port: await apiPort(id, node) };
  },

  async forwardOf(stack, target) {
    return { host: LOOPBACK, port: await tunnelPort(requireRecord(stack).id, target) };
  },

  async reconnect(stack) {
    const { id } = requireRecord(stack);
    // The API may well answer while limactl is missing or fails.
    const instances = await instancesOf(stack, id).catch(() => []);
    await Promise.all(instances.map(restoreApiForward));
    if (instances.length > 0) await restoreTunnels(stack, id);
  },
};
