// The site's settings that live in a node's files, and how a node differs from them.
import { X509Certificate } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { parse } from "yaml";
import { digestOf, sha256 } from "../common/digest";
import { isIp } from "../topology/addresses";
import { COMPONENTS, isUnset, type Component } from "../topology/tuning";
import { fieldAt, isMapping } from "../upstream/objects";
import { namedFiles, siteArguments } from "./component-flags";
import type { HostsView, NodeState } from "./state";

export type Part = Component | "names" | "kubelet" | "time";

/** One file for each part that nestor has ever set on the node. Any other part is left as it is found. */
export const LAST_APPLIED_FOLDER = "/etc/kubernetes/nestor-settings";
export const KUBELET_PATCH = "/etc/kubernetes/patches/kubeletconfiguration1+merge.json";

const KEYS: Record<Part, string> = {
  names: "kubernetes.api_server.extra_sans",
  apiServer: "kubernetes.api_server.args",
  controllerManager: "kubernetes.controller_manager.args",
  scheduler: "kubernetes.scheduler.args",
  kubelet: "kubernetes.kubelet",
  time: "network.ntp_servers",
};

export function keyOfPart(part: Part): string {
  return KEYS[part];
}

export function isComponent(part: Part): part is Component {
  return part in COMPONENTS;
}

export function partsOf(control: boolean): Part[] {
  return control ? (Object.keys(KEYS) as Part[]) : ["kubelet", "time"];
}

/** The kubelet's own, which it drops as soon as it is given any one of them. */
const DEFAULT_EVICTION = {
  "memory.available": "100Mi",
  "nodefs.available": "10%",
  "nodefs.inodesFree": "5%",
  "imagefs.available": "15%",
  "imagefs.inodesFree": "5%",
};

/** The site's fields, with the thresholds that they would otherwise turn off. */
function kubeletFields({ topology: { tuning }, nodes }: HostsView): Readonly<Record<string, unknown>> {
  const { evictionHard, mergeDefaultEvictionSettings } = tuning.kubelet;
  // A container's thresholds are nestor's, and kubeadm merges the site's into them.
  const hasOthers = [...nodes.values()].some(({ container }) => container);
  if (!isMapping(evictionHard) || isUnset(evictionHard) || mergeDefaultEvictionSettings !== undefined || hasOthers)
    return tuning.kubelet;
  // The site's order is kept, so that a full list keeps its hash and restarts no kubelet.
  return { ...tuning.kubelet, evictionHard: { ...evictionHard, ...DEFAULT_EVICTION, ...evictionHard } };
}

/** By their paths on the node. */
export function filesOfPart(view: HostsView, part: Part): Record<string, string> {
  const { topology, flagFiles } = view;
  const { tuning } = topology;
  if (part === "kubelet")
    return isUnset(tuning.kubelet) ? {} : { [KUBELET_PATCH]: JSON.stringify(kubeletFields(view)) };
  if (!isComponent(part)) return {};
  return Object.fromEntries(namedFiles(tuning, part).map(({ target }) => [target, flagFiles?.[target] ?? ""]));
}

function wantedOf(view: HostsView, part: Part): unknown {
  const { tuning } = view.topology;
  if (isComponent(part)) return siteArguments(tuning, part);
  return { names: tuning.extraSans, kubelet: kubeletFields(view), time: tuning.ntpServers }[part];
}

export function hashOf(view: HostsView, part: Part): string {
  return digestOf(wantedOf(view, part));
}

/** What lets kubeadm bring a newcomer up with the settings in place. */
export function newcomerFiles(view: HostsView, control: boolean): Record<string, string> {
  const parts = partsOf(control).filter((part) => part !== "time");
  const files = parts
    .filter((part) => !isUnset(wantedOf(view, part)))
    .map((part) => ({ ...filesOfPart(view, part), [`${LAST_APPLIED_FOLDER}/${part}`]: hashOf(view, part) }));
  return Object.assign({}, ...files) as Record<string, string>;
}

/** The parts that the site sets, or once did. */
export function managedParts(view: HostsView): Part[] {
  const nodes = [...view.nodes.values()];
  return partsOf(true).filter(
    (part) => !isUnset(wantedOf(view, part)) || nodes.some(({ tuned }) => tuned.lastApplied[part]),
  );
}

function parsed(text: string | undefined): unknown {
  try {
    return parse(text ?? "", { version: "1.1", logLevel: "error" });
  } catch {
    return undefined;
  }
}

export function containerOf({ tuned }: NodeState, component: Component): { command?: string[]; image?: string } {
  const containers = fieldAt(parsed(tuned.manifests[COMPONENTS[component].program]), "spec", "containers");
  return (Array.isArray(containers) && containers[0]) || {};
}

function lackingFlags(view: HostsView, node: NodeState, component: Component): string[] {
  const { command = [] } = containerOf(node, component);
  const wanted = siteArguments(view.topology.tuning, component).map(({ name, value }) => `--${name}=${value}`);
  const valuesOf = (flag: string, all: string[]): string[] => all.filter((one) => one.startsWith(`${flag}=`)).sort();
  const files = namedFiles(view.topology.tuning, component).filter(
    ({ target }) => node.tuned.files[target] !== sha256(view.flagFiles?.[target] ?? ""),
  );
  return [
    ...Object.keys(view.topology.tuning.flags[component])
      .map((name) => `--${name}`)
      .filter((flag) => !isDeepStrictEqual(valuesOf(flag, wanted), valuesOf(flag, command))),
    ...files.map(({ source }) => source),
  ];
}

function lackingNames(names: readonly string[], pem: string): string[] {
  if (!pem || names.length === 0) return [...names];
  const certificate = new X509Certificate(pem);
  const listed = certificate.subjectAltName?.split(", ") ?? [];
  return names.filter((name) => (isIp(name) ? !certificate.checkIP(name) : !listed.includes(`DNS:${name}`)));
}

function holds(actual: unknown, wanted: unknown): boolean {
  if (!isMapping(wanted)) return isDeepStrictEqual(actual ?? null, wanted);
  return Object.entries(wanted).every(([key, value]) => holds(fieldAt(actual, key), value));
}

function lacking(view: HostsView, node: NodeState, part: Part): string[] {
  const { tuning } = view.topology;
  if (isComponent(part)) return lackingFlags(view, node, part);
  if (part === "names") return lackingNames(tuning.extraSans, node.tuned.certificate);
  if (part === "time") return tuning.ntpServers.filter((server) => !node.tuned.timeServers.includes(server));
  const [actual, wanted] = [parsed(node.tuned.kubelet), kubeletFields(view)];
  return Object.keys(wanted).filter((field) => !holds(fieldAt(actual, field), wanted[field]));
}

/** What a member has and what it is to have, of the flags and fields that the site sets. */
export function valuesOfPart(view: HostsView, name: string, part: Part): [actual: object, wanted: object] {
  const node = view.nodes.get(name) as NodeState;
  if (part === "time") return [{ servers: node.tuned.timeServers }, { servers: view.topology.tuning.ntpServers }];
  if (part === "names") return [{}, { extra_sans: lacking(view, node, part) }];
  if (part === "kubelet") {
    const within = (actual: unknown, wanted: unknown): unknown =>
      isMapping(wanted)
        ? Object.fromEntries(Object.entries(wanted).map(([key, value]) => [key, within(fieldAt(actual, key), value)]))
        : actual;
    return [within(parsed(node.tuned.kubelet), kubeletFields(view)) as object, kubeletFields(view)];
  }
  const flags = Object.keys(view.topology.tuning.flags[part]).map((flag) => `--${flag}`);
  const byFlag = (command: readonly string[]): object =>
    Object.fromEntries(
      flags.map((flag) => {
        const values = command.flatMap((one) => (one.startsWith(`${flag}=`) ? one.slice(flag.length + 1) : []));
        return [flag, values.length > 1 ? values.sort() : values[0]];
      }),
    );
  const wanted = siteArguments(view.topology.tuning, part).map((flag) => `--${flag.name}=${flag.value}`);
  return [byFlag(containerOf(node, part).command ?? []), byFlag(wanted)];
}

export interface Departure {
  readonly part: Part;
  readonly finding: string;
}

/** Where a member is not as the topology says. It names flags and fields, never their values. */
export function departuresOf(view: HostsView, name: string): Departure[] {
  const node = view.nodes.get(name);
  if (!node?.member) return [];
  return partsOf(node.control).flatMap((part) => {
    const applied = node.tuned.lastApplied[part];
    if (applied === undefined && isUnset(wantedOf(view, part))) return [];
    const lacks = lacking(view, node, part);
    if (lacks.length > 0) return { part, finding: `${name} differs from ${KEYS[part]} in ${lacks.join(", ")}` };
    return applied === hashOf(view, part) ? [] : { part, finding: `${name} has an earlier ${KEYS[part]}` };
  });
}
