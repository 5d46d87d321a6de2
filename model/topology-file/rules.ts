// What no single value shows: each rule judges the file as written, with its defaults applied.
import { phaseRow } from "../topology/graph";
import { RESERVED_NAMES } from "../hosts/inventory";
import { replicaCaps } from "../phase/scaling";
import { chartNames } from "../upstream/sources";
import { suggest } from "../common/suggestion";
import { alertRules } from "./alert-keys";
import { keepingRules } from "./backup-keys";
import { platformRules } from "./platform-rules";
import { networkRules, siteRules } from "./network-rules";
import { controlNodes, storageNodes } from "../topology/nodes";
import type { KeyPath, Problem } from "./problem";
import type { TopologyFile } from "./schema";
import type { Topology } from "../topology/types";
import { MOST_NODES } from "../hosts/sandbox-subnet";
import { addonRules } from "./addon-rules";
import { capacityRules } from "./capacity-rules";
import { expositionRules } from "./exposition-rules";
import { giteaRules } from "./gitea-rules";
import { kubeletRules } from "./kubelet-rules";
import { retireRules } from "./retire-rules";
import { tuningRules } from "./tuning-rules";
import {
  minorNumber,
  NEWEST_MINOR,
  NEWEST_MOUNTED_MINOR,
  OLDEST_MINOR,
  OLDEST_MOUNTED_MINOR,
} from "../topology/versions";

export type Rule = (file: TopologyFile, topology: Topology) => Iterable<Problem>;

export const MAX_NODES = 1000;
const CEPH_REPLICAS = 3;
const KIND_KEYS: KeyPath[] = [["target_kind"], ["catalog", "terrain"]];

function* oneKind({ target_kind, catalog }: TopologyFile, { kind, driver }: Topology): Iterable<Problem> {
  const terrain = catalog?.terrain;
  if (target_kind && terrain && (terrain === "local") !== (kind === "bench")) {
    const message = `${target_kind} contradicts catalog.terrain: ${terrain}. Only local means a bench; remove the wrong one.`;
    yield { path: ["target_kind"], message };
  } else if ((driver === "existing") === (kind === "bench")) {
    const message =
      kind === "bench"
        ? "existing servers are always prod, which contradicts this bench. Use lima or sandbox, or say target_kind: prod."
        : `${driver} makes a bench, which contradicts prod, the default. Say target_kind: bench, or use existing.`;
    yield { path: ["machines", "driver"], message, given: KIND_KEYS };
  }
}

function* completeNodes({ nodes = [] }: TopologyFile, topology: Topology): Iterable<Problem> {
  if (nodes.length === 0) {
    yield { path: ["nodes"], message: "there is no node. Add one, such as `- {name: node1, roles: [control]}`." };
  } else if (nodes.length > MAX_NODES) {
    yield { path: ["nodes"], message: `${nodes.length} nodes are over the limit of 1,000. Split them into stacks.` };
  } else if (controlNodes(topology).length === 0 && nodes.every(({ roles }) => roles?.length)) {
    yield {
      path: ["nodes"],
      message: "there is no control node. Give the role control to a node that is not retired.",
    };
  }
  for (const [index, { name, roles, disks = [] }] of nodes.entries()) {
    const path = ["nodes", index];
    if (!name) yield { path: [...path, "name"], message: "the node has no name. Give it one." };
    if (name && RESERVED_NAMES.includes(name)) {
      yield { path: [...path, "name"], message: `${name} has its own meaning in an inventory. Try ${name}1.` };
    }
    if (!roles?.length) yield { path: [...path, "roles"], message: "the node has no role. Give it control or worker." };
    for (const [at, disk] of disks.entries()) {
      if (!disk.name) yield { path: [...path, "disks", at, "name"], message: "the disk has no name. Name its device." };
    }
  }
}

/** Each value that an earlier entry has too, with the places of both. */
function* repeats(values: readonly (string | undefined)[]): Iterable<{ value: string; index: number; first: number }> {
  const firsts = new Map<string, number>();
  for (const [index, value] of values.entries()) {
    if (value === undefined) continue;
    const first = firsts.get(value);
    if (first === undefined) firsts.set(value, index);
    else yield { value, index, first };
  }
}

function* distinctNodes({ nodes = [], ssh }: TopologyFile): Iterable<Problem> {
  for (const { value, index, first } of repeats(nodes.map(({ name }) => name))) {
    yield { path: ["nodes", index, "name"], message: `${value} is a duplicate of nodes[${first}]. Rename one.` };
  }
  // Hosts may share an address where the port or the bastion tells them apart.
  const routes = nodes.map(({ address, ssh: own }) => {
    return address && [address.toLowerCase(), own?.port ?? ssh?.port ?? 22, own?.bastion ?? ssh?.bastion].join(" ");
  });
  for (const { index, first } of repeats(routes)) {
    const both = [first, index].map((at) => nodes[at]?.name ?? `nodes[${at}]`).join(" and ");
    const message = `${nodes[index]?.address} is a duplicate: ${both} both have it. Give each node its own address.`;
    yield { path: ["nodes", index, "address"], message };
  }
  for (const { value, index, first } of repeats(
    nodes.map((node) => (node.retire ? undefined : node.private_address)),
  )) {
    const message = `${value} is a duplicate of nodes[${first}]'s. Give each node its own.`;
    yield { path: ["nodes", index, "private_address"], message };
  }
  for (const [node, { disks = [] }] of nodes.entries()) {
    for (const { value, index } of repeats(disks.map(({ name }) => name?.replace(/^\/dev\//, "")))) {
      yield { path: ["nodes", node, "disks", index], message: `${value} is a duplicate. List each disk once.` };
    }
  }
}

function* fittingBackend({ layers = [] }: TopologyFile, topology: Topology): Iterable<Problem> {
  const { backend } = topology.storage;
  for (const [index, layer] of layers.entries()) {
    const only = phaseRow(layer)?.backend ?? backend;
    const message = `${layer} needs storage.backend: ${only}, and this is ${backend}. Change the backend, or drop the layer.`;
    if (only !== backend) yield { path: ["layers", index], message, given: [["storage", "backend"]] };
  }
  const hosts = storageNodes(topology).length;
  if (backend === "ceph" && hosts < CEPH_REPLICAS) {
    const message = `Ceph keeps 3 copies on separate nodes, and has ${hosts} here. Declare three storage nodes, or use local-path.`;
    yield { path: ["storage", "backend"], message, given: [["nodes"]] };
  }
}

/** Rook takes a device for data or for metadata, never for both. */
function* separateMetadata({ ceph, nodes = [] }: TopologyFile, { storage }: Topology): Iterable<Problem> {
  const bare = (device: string | undefined): string | undefined => device?.replace(/^\/dev\//, "");
  const device = storage.backend === "ceph" && bare(ceph?.nvme_block_device);
  const node = nodes.find(({ disks = [] }) =>
    disks.some(({ name, role }) => role !== "metadata" && bare(name) === device),
  );
  if (!device || !node) return;
  const message = `${device} is also a data disk of ${node.name}. Give that disk the role metadata, or name another.`;
  yield { path: ["ceph", "nvme_block_device"], message };
}

function* knownVersion(_: TopologyFile, { kubernetesVersion: version }: Topology): Iterable<Problem> {
  const minor = minorNumber(version);
  const path = ["kubernetes", "version"];
  const nearest = `The nearest that nestor mounts is 1.${minor < OLDEST_MINOR ? OLDEST_MOUNTED_MINOR : NEWEST_MOUNTED_MINOR}.`;
  if (minor < OLDEST_MINOR) yield { path, message: `${version} is too old. ${nearest}` };
  else if (minor > NEWEST_MINOR) yield { path, message: `${version} is no release that nestor knows. ${nearest}` };
  else if (version.split(".").length < 3) {
    yield { path, message: `no patch of ${version} is known. Write all three numbers. ${nearest}` };
  }
}

function* roomInSandbox(_: TopologyFile, { driver, nodes }: Topology): Iterable<Problem> {
  if (driver !== "sandbox" || nodes.length <= MOST_NODES || nodes.length > MAX_NODES) return;
  const message = `a sandbox has addresses for ${MOST_NODES} nodes, and this one has ${nodes.length}. Declare fewer.`;
  yield { path: ["nodes"], message };
}

/** Cilium's agent stops at these. */
function* soundCiliumCluster(_: TopologyFile, { network: { cni, cilium } }: Topology): Iterable<Problem> {
  const { clusterName = "default", clusterId = 0 } = cilium;
  const path = ["network", "cilium", "cluster_name"];
  if (cni !== "cilium") return;
  if (clusterName.length > 32) yield { path, message: "Cilium takes 32 characters at most. Shorten it." };
  if (clusterId > 0 && clusterName === "default")
    yield { path, message: "with a cluster_id, Cilium needs a name other than default. Give the cluster one." };
}

function* wholeRelayLogin({ hardening }: TopologyFile): Iterable<Problem> {
  if (hardening?.relay_user && !hardening.relay_password_file) {
    const message = "relay_user has no password. Put it in a file of its own, and name that file here.";
    yield { path: ["hardening", "relay_password_file"], message };
  }
}

function* relayForAlerts({ hardening }: TopologyFile, topology: Topology): Iterable<Problem> {
  if (hardening?.enabled && topology.hardening.tags.includes("alert") && !hardening.relay_host) {
    yield { path: ["hardening", "relay_host"], message: "the tag alert needs a mail relay. Name it here." };
  }
}

const NO_PROMTAIL =
  "the OpenTelemetry Collector has replaced Promtail, and has no chart. Remove this key. sizes.log-shipper sets its CPU and memory.";

function* knownOverrides({ charts = {}, replicas = {} }: TopologyFile): Iterable<Problem> {
  const sections = [
    ["charts", charts, "chart", chartNames],
    ["replicas", replicas, "brick that scales", () => [...replicaCaps().keys()]],
  ] as const;
  for (const [key, written, what, known] of sections) {
    for (const name of Object.keys(written).filter((each) => !known().includes(each))) {
      const isPromtail = key === "charts" && name === "promtail";
      const message = isPromtail ? NO_PROMTAIL : `there is no such ${what}. ${suggest(name, known())}`;
      yield { path: [key, name], message };
    }
  }
}

const RULES: readonly Rule[] = [
  oneKind,
  completeNodes,
  distinctNodes,
  fittingBackend,
  separateMetadata,
  knownVersion,
  roomInSandbox,
  soundCiliumCluster,
  wholeRelayLogin,
  relayForAlerts,
  knownOverrides,
  ...networkRules,
  ...tuningRules,
  ...kubeletRules,
  ...capacityRules,
  ...expositionRules,
  ...giteaRules,
  ...addonRules,
  ...retireRules,
  ...siteRules,
  ...platformRules,
  ...keepingRules,
  ...alertRules,
];

export function brokenRules(file: TopologyFile, topology: Topology): Problem[] {
  return RULES.flatMap((rule) => [...rule(file, topology)]);
}
