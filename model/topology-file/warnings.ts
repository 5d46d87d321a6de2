import { isCidr } from "../topology/addresses";
import { ALL_KEYS } from "./keys";
import { narrowPodRanges } from "./network-rules";
import { controlNodes, storageNodes } from "../topology/nodes";
import type { KeyPath, Problem } from "./problem";
import type { TopologyFile } from "./schema";
import type { Topology } from "../topology/types";
import { takesPods } from "../topology/tuning";
import { minorNumber, NEWEST_MOUNTED_MINOR, OLDEST_SIGNED_MINOR } from "../topology/versions";

/** The places where the file sets a key, looking into every entry of a list. */
function occurrences(data: unknown, [key, ...rest]: readonly string[], above: KeyPath = []): KeyPath[] {
  if (key === undefined) return data === undefined ? [] : [above];
  if (Array.isArray(data)) return data.flatMap((item, index) => occurrences(item, [key, ...rest], [...above, index]));
  if (typeof data !== "object" || data === null) return [];
  return occurrences((data as Record<string, unknown>)[key], rest, [...above, key]);
}

/** Keys that this topology gives no effect, with the reason. */
function idleKeys(file: TopologyFile, topology: Topology): [keys: string[], reason: string][] {
  const rows: [applies: unknown, keys: string[], reason: string][] = [
    [file.layers?.length, ["catalog.profile"], "`layers` replaces it."],
    [topology.kind === "prod" && file.disposable, ["disposable"], "Prod is never destroyed."],
    [topology.kind === "prod", ["resources", "nodes.resources"], "It sizes a bench's machines."],
    [
      topology.kind === "bench",
      ["ssh", "nodes.ssh", "nodes.address", "nodes.private_address"],
      "A bench's driver reaches its own machines.",
    ],
    [topology.kind === "bench", ["exposition.allow_from"], "Only this machine reaches a bench."],
    [topology.kind === "bench", ["exposition.open"], "A bench's interfaces get no password from nestor."],
    [
      file.network?.control_plane_port !== topology.network.controlPlanePort,
      ["network.control_plane_port"],
      "Only an external balancer can serve the API on another port.",
    ],
    [
      file.machines?.supply !== topology.supply,
      ["machines.supply"],
      "nestor serves a sandbox its packages and images.",
    ],
    [topology.driver === "sandbox", ["site"], "nestor serves a sandbox its packages and images."],
    [!topology.site.proxy, ["site.no_proxy"], "There is no site.proxy."],
    [topology.network.cni !== "cilium", ["network.cilium"], "The CNI is not Cilium."],
    [topology.tuning.addressPool.length === 0, ["network.load_balancer.interface"], "There is no pool."],
    [
      file.kubernetes?.dedicated_control_nodes && controlNodes(topology).every(({ roles }) => roles.includes("worker")),
      ["kubernetes.dedicated_control_nodes"],
      "Every control node has the role worker.",
    ],
    [!topology.hardening.enabled, ["hardening.tags"], "Set hardening.enabled to true."],
    [
      topology.storage.backend !== "ceph",
      ["ceph", "storage.osd_expected", "storage.disks_per_node"],
      "The backend is not Ceph.",
    ],
  ];
  return rows.filter(([applies]) => applies).map(([, keys, reason]) => [keys, reason]);
}

function* noEffect(file: TopologyFile, topology: Topology): Iterable<Problem> {
  const always = ALL_KEYS.flatMap(({ path, inert }) => (inert ? [{ path, reason: inert }] : []));
  const here = idleKeys(file, topology).flatMap(([keys, reason]) =>
    keys.map((key) => ({ path: key.split("."), reason })),
  );
  for (const { path, reason } of [...always, ...here]) {
    const [first] = occurrences(file, path);
    if (first) yield { path: first, message: `has no effect. ${reason}` };
  }
}

function* oldModes({ exposition, network }: TopologyFile, topology: Topology): Iterable<Problem> {
  const modes: [KeyPath, string | undefined, string | undefined][] = [
    [["exposition", "mode"], exposition?.mode, topology.exposition],
    [["network", "control_plane_lb", "mode"], network?.control_plane_lb?.mode, topology.network.balancer?.mode],
  ];
  for (const [path, written, mounted] of modes) {
    const pool = written === "lb-ipam" ? " For Services of type LoadBalancer, set network.load_balancer.pool." : "";
    if (written && written !== mounted)
      yield { path, message: `${written} mounts as ${mounted}. Write that instead.${pool}` };
  }
}

function* doubtfulNodes({ nodes = [] }: TopologyFile, topology: Topology): Iterable<Problem> {
  const controls = controlNodes(topology).length;
  if (controls % 2 === 0) {
    const message = `etcd on ${controls} control nodes survives no more losses than on ${controls - 1}. Use an odd number.`;
    yield { path: ["nodes"], message };
  }
  yield* narrowPodRanges(topology);
  for (const [index, { roles = [] }] of nodes.entries()) {
    const message = "a node with the role storage alone joins as a worker. Add worker to say so.";
    if (roles.every((role) => role === "storage")) yield { path: ["nodes", index, "roles"], message };
  }
}

/** Debian 13 rejects the kind of signature that Kubernetes' older repositories have. */
function* oldRepository(_: TopologyFile, { kubernetesVersion, driver, site }: Topology): Iterable<Problem> {
  const minor = minorNumber(kubernetesVersion);
  if (minor >= OLDEST_SIGNED_MINOR || driver === "sandbox" || site.mirror || site.apt.kubernetes) return;
  const message =
    `Debian 13 may reject the signature of Kubernetes' repository for 1.${minor}, and then no node can be added. ` +
    `Use 1.${OLDEST_SIGNED_MINOR} or later, or a site.mirror, which signs anew.`;
  yield { path: ["kubernetes", "version"], message };
}

function* untriedVersion(_: TopologyFile, { kubernetesVersion }: Topology): Iterable<Problem> {
  if (minorNumber(kubernetesVersion) <= NEWEST_MOUNTED_MINOR) return;
  const message = `nestor has never mounted ${kubernetesVersion}. The nearest that it has is 1.${NEWEST_MOUNTED_MINOR}.`;
  yield { path: ["kubernetes", "version"], message };
}

function* doubtfulTuning(_: TopologyFile, topology: Topology): Iterable<Problem> {
  if (!topology.nodes.some((node) => takesPods(node))) {
    const message = "every node is tainted, so the platform's pods have nowhere to run. Leave one without a taint.";
    yield { path: ["nodes"], message };
  }
  const tainted = storageNodes(topology).filter((node) => !takesPods(node));
  if (topology.storage.backend === "ceph" && tainted.length > 0) {
    const message = `Ceph runs on no tainted node, so it will not use ${tainted.map(({ name }) => name).join(", ")}.`;
    yield { path: ["nodes"], message };
  }
  if (Number(topology.tuning.kubelet.maxPods) > 250) {
    const message = "a node has addresses for about 250 pods, and any more would never start. Lower maxPods.";
    yield { path: ["kubernetes", "kubelet", "maxPods"], message };
  }
}

function* disklessCeph(_: TopologyFile, topology: Topology): Iterable<Problem> {
  const { backend, dataDeviceGlob } = topology.storage;
  const bare = storageNodes(topology).filter(({ disks }) => !disks.some(({ role }) => role === "data"));
  if (backend !== "ceph" || dataDeviceGlob || bare.length === 0) return;
  const names = bare
    .slice(0, 5)
    .map(({ name }) => name)
    .join(", ");
  const message = `Ceph is given no disk on ${names}. List them in nodes[].disks, or set ceph.data_device_glob.`;
  yield { path: ["storage", "backend"], message };
}

/** These mount, and then fail whoever relies on them. */
function* deadEnds({ site }: TopologyFile, { gitea }: Topology): Iterable<Problem> {
  for (const [index, entry] of (site?.no_proxy ?? []).entries()) {
    const message = `${entry} is no range, so it matches nothing. Write one such as 10.0.0.0/8.`;
    if (entry.includes("/") && !isCidr(entry)) yield { path: ["site", "no_proxy", index], message };
  }
  const [, namespace = gitea.namespace] = /\/\/gitea-http\.([\w-]+)\.svc\b/.exec(gitea.serviceUrl) ?? [];
  if (namespace !== gitea.namespace) {
    const message = `Gitea is in ${gitea.namespace}, so Argo CD will not find it in ${namespace}. Take this key out.`;
    yield { path: ["gitea", "svc"], message };
  }
}

/** What loads, but may not do what its writer thinks. */
export function warningsOf(file: TopologyFile, topology: Topology): Problem[] {
  return [
    noEffect,
    oldModes,
    doubtfulNodes,
    doubtfulTuning,
    disklessCeph,
    deadEnds,
    oldRepository,
    untriedVersion,
  ].flatMap((rule) => [...rule(file, topology)]);
}
