// What the declared machines can never hold. A bench's are made from the file, so there it knows them in full.
import { hostnameExcess, vmDiskNames } from "../hosts/lima/names";
import { has } from "../phase/parts";
import { ownObjects } from "../phase/plan-contents";
import { phaseNamed } from "../phase/registry";
import { sequenceOf } from "../phase/sequence";
import { allSizings } from "../phase/sizes";
import { cephDisksOf, devicePath } from "../topology/ceph-disks";
import { storageNodes } from "../topology/nodes";
import type { Topology, TopologyNode } from "../topology/types";
import { fieldAt } from "../upstream/objects";
import { bytesOf } from "./fields";
import { amountOf } from "./go-values";
import type { KeyPath, Problem } from "./problem";
import type { NodeEntry, TopologyFile } from "./schema";

const DEFAULT_MAX_PODS = 110;

/** The nodes that are not retired, each as it is written and as it is resolved. */
function members({ nodes = [] }: TopologyFile, topology: Topology): [KeyPath, NodeEntry, TopologyNode][] {
  const kept = [...nodes.entries()].filter(([, { retire }]) => !retire);
  return kept.map(([index, entry], at) => [["nodes", index], entry, topology.nodes[at] as TopologyNode]);
}

/** A VM under these sizes would be made, and then fail the hosts' preflight check. */
function sizeFaults(
  { driver }: Topology,
  { resources }: TopologyNode,
): [keyof NonNullable<NodeEntry["resources"]>, string][] {
  const { cpus, memoryBytes, diskBytes } = resources;
  const isVm = driver === "lima";
  const faults = [
    [isVm && cpus < 2, "cpus", "a node needs 2 CPUs. Give it 2 or more."],
    [isVm && memoryBytes <= bytesOf("3.5GiB"), "memory", "a node needs 4GiB. Give it that or more."],
    [isVm && diskBytes <= bytesOf("4GiB"), "disk", "a node needs 4GiB free, besides Debian. Give it 20GiB or more."],
    [isVm && memoryBytes > bytesOf("64TiB"), "memory", "no machine has that much. Check the unit, as in 12GiB."],
    [driver === "sandbox" && memoryBytes < bytesOf("128MiB"), "memory", "a node can't start in that. Try 2GiB."],
  ] as const;
  return faults.filter(([fails]) => fails).map(([, key, message]) => [key, message]);
}

function* sizedMachines(file: TopologyFile, topology: Topology): Iterable<Problem> {
  const inherited = new Map<string, string>();
  for (const [path, entry, node] of members(file, topology)) {
    for (const [key, message] of sizeFaults(topology, node)) {
      if (entry.resources?.[key] === undefined) inherited.set(key, message);
      else yield { path: [...path, "resources", key], message };
    }
  }
  for (const [key, message] of inherited) yield { path: ["resources", key], message };
}

function* limaNames(file: TopologyFile, topology: Topology): Iterable<Problem> {
  for (const [path, , { name, disks }] of topology.driver === "lima" ? members(file, topology) : []) {
    const excess = hostnameExcess(name);
    if (excess > 0)
      yield { path: [...path, "name"], message: `it is too long for a Lima VM. Shorten it by ${excess}.` };
    const devices = vmDiskNames(disks.length);
    if (disks.length > 25) {
      yield { path: [...path, "disks"], message: "a Lima VM has room for 25, from vdb to vdz. Declare fewer." };
    } else if (disks.some((disk) => disk.name && !devices.map(devicePath).includes(devicePath(disk.name)))) {
      yield {
        path: [...path, "disks"],
        message: `a Lima VM calls these disks ${devices.join(", ")}. Use those names.`,
      };
    }
  }
}

function* benchDisks(file: TopologyFile, topology: Topology): Iterable<Problem> {
  const { backend, osdExpected, dataDeviceGlob } = topology.storage;
  if (topology.kind !== "bench" || backend !== "ceph") return;
  const hosts = new Set(storageNodes(topology));
  const storing = members(file, topology).filter(([, , node]) => hosts.has(node));
  for (const [path, , { disks }] of storing) {
    for (const [at, { role, bytes }] of disks.entries()) {
      const message = "Ceph passes over a disk of less than 5GiB. Give it that or more.";
      if (role === "data" && bytes < bytesOf("5GiB")) yield { path: [...path, "disks", at, "size"], message };
    }
  }
  const declared = [...hosts].flatMap(({ disks }) => disks.filter(({ role }) => role === "data")).length;
  if (file.storage?.osd_expected && declared > 0 && osdExpected > declared && !dataDeviceGlob) {
    const message = `the storage nodes have ${declared} data disks, and each makes one OSD. Take this key out.`;
    yield { path: ["storage", "osd_expected"], message, given: [["nodes"]] };
  }
  const lacking =
    file.ceph?.nvme_block_device &&
    [...hosts].find((node) => {
      const device = cephDisksOf(topology, node)?.metadata;
      return device && !node.disks.some(({ name }) => devicePath(name) === device);
    });
  if (lacking) {
    const message = `${lacking.name} has only the disks that it declares. Add this one there, with the role metadata.`;
    yield { path: ["ceph", "nvme_block_device"], message, given: [["nodes"]] };
  }
}

/** A VM has the CPUs and the memory that the file gives it. A container sees those of its host. */
function* withinVms(_: TopologyFile, topology: Topology): Iterable<Problem> {
  const { driver, nodes, sizes, tuning } = topology;
  if (driver !== "lima" || nodes.length === 0) return;
  const given = [["resources"], ["nodes"]];
  for (const [resource, field] of [
    ["cpu", "cpus"],
    ["memory", "memoryBytes"],
  ] as const) {
    const amounts = ["systemReserved", "kubeReserved"].map((who) => fieldAt(tuning.kubelet, who, resource) ?? 0);
    const reserved = amounts.reduce((sum: number, amount) => sum + amountOf(String(amount)), 0);
    // reservedSystemCPUs takes the place of these amounts.
    const isReplaced = resource === "cpu" && tuning.kubelet.reservedSystemCPUs;
    const full = !isReplaced && nodes.find(({ resources }) => reserved > resources[field]);
    if (!full) continue;
    const message = `it reserves more ${resource} than ${full.name} has. Lower systemReserved or kubeReserved.`;
    yield { path: ["kubernetes", "kubelet"], message, given };
  }
  const most = Math.max(...nodes.map(({ resources }) => resources.cpus));
  for (const [service, { cpu = "0" }] of Object.entries(sizes)) {
    const sizing = amountOf(cpu) >= most && allSizings().get(service);
    if (!sizing || !has(topology, sizing.part) || !sequenceOf(topology).includes(sizing.phase)) continue;
    const message = `no node has ${cpu} CPUs free: the largest has ${most} in all. Ask for less, such as 250m.`;
    yield { path: ["sizes", service, "cpu"], message, given };
  }
}

/** Only a count over that of the nodes can be at fault, so most files plan no phase here. */
function* placedReplicas(_: TopologyFile, topology: Topology): Iterable<Problem> {
  const { nodes, replicas, tuning } = topology;
  for (const [brick] of Object.entries(replicas).filter(([, count]) => count > nodes.length && nodes.length > 0)) {
    const phase = sequenceOf(topology)
      .map(phaseNamed)
      .find((one) => one?.maxReplicas?.[brick]);
    const objects = phase ? ownObjects(phase.plan(topology)) : [];
    const deployment = objects.find(({ kind, metadata }) => kind === "Deployment" && metadata.name === brick);
    const containers = fieldAt(deployment, "spec", "template", "spec", "containers") ?? [];
    const holdsPort = (containers as { ports?: { hostPort?: number }[] }[]).some(({ ports }) =>
      ports?.some(({ hostPort }) => hostPort),
    );
    const room = nodes.length * (holdsPort ? 1 : Number(tuning.kubelet.maxPods) || DEFAULT_MAX_PODS);
    if (!(Number(fieldAt(deployment, "spec", "replicas")) > room)) continue;
    const message = holdsPort
      ? `each replica takes a port of its node, so there is room for ${room}. Lower it, or set exposition.mode to nodeport.`
      : `the nodes run ${room} pods at most. Lower it.`;
    yield { path: ["replicas", brick], message, given: [["nodes"]] };
  }
}

export const capacityRules = [sizedMachines, limaNames, benchDisks, withinVms, placedReplicas];
