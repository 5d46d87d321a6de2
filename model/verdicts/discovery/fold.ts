import { isDeepStrictEqual } from "node:util";
import semver from "semver";
import { isUnset, settingsByKey, taintText } from "../../topology/tuning";
import { isMapping } from "../../upstream/objects";
import { expandLayers, LAYER_PHASES, phasesOn, withNeeds } from "../../topology/graph";
import { sequenceOf } from "../../phase/sequence";
import type { Edit } from "../../topology-file/edit";
import type { Topology } from "../../topology/types";
import { nodeEntryOf } from "./describe";
import type { Observation } from "./observation";

/** One way in which the cluster differs from the file. Without an edit, it is only reported. */
interface Difference {
  readonly summary: string;
  readonly edit?: Edit;
}

function setting(key: string, declared: unknown, seen: unknown): Difference[] {
  if (seen === undefined || seen === declared) return [];
  return [{ summary: `${key} is ${seen}, not ${declared}`, edit: { path: key.split("."), update: () => seen } }];
}

/** What is declared and not there may just be waiting for `up`, so it stays unless the user prunes. */
function pending(differences: readonly Difference[], prune: boolean): Difference[] {
  return differences.map(({ summary, edit }) =>
    prune ? { summary, edit } : { summary: `${summary} (kept without --prune)` },
  );
}

/** The layers that a topology mounts, with those that they need. */
function mountedLayers(topology: Topology): string[] {
  return sequenceOf(topology).filter((phase) => LAYER_PHASES.includes(phase));
}

/** The topology with the cluster's backend, and the `layers` that say what is there in the file's own words. */
function withSeenLayers(topology: Topology, seen: Observation, prune: boolean): Topology {
  const backend = seen.backend ?? topology.storage.backend;
  const declaring = (layers: string[]): Topology => ({
    ...topology,
    layers,
    storage: { ...topology.storage, backend },
  });
  const stays = (phase: string): boolean =>
    phasesOn(backend).includes(phase) && (!prune || seen.layers.includes(phase));
  // An alias that is only partly there gives way to those of its phases that are.
  const kept = topology.layers.flatMap((layer) => {
    const phases = expandLayers([layer], backend);
    return phases.every(stays) ? [layer] : phases.filter(stays);
  });
  const covered = mountedLayers(declaring(kept));
  return declaring([...new Set([...kept, ...seen.layers.filter((phase) => !covered.includes(phase))])]);
}

function layerDifferences(topology: Topology, seen: Observation, prune: boolean): Difference[] {
  const folded = withSeenLayers(topology, seen, prune);
  const [before, after] = [mountedLayers(topology), mountedLayers(folded)];
  const needed = withNeeds(seen.layers, folded.storage.backend);
  // An empty list would hand over to the profile.
  const edit: Edit = { path: ["layers"], update: () => (folded.layers.length > 0 ? folded.layers : ["base"]) };

  const undeclared = (phase: string): Difference => ({ summary: `${phase} is on the cluster, and not declared`, edit });
  const absent = (phase: string): Difference => {
    const summary = `${phase} is declared, and not on the cluster`;
    if (!after.includes(phase)) return { summary, edit };
    return {
      summary: `${summary} (${prune || needed.includes(phase) ? "kept, since it is needed" : "kept without --prune"})`,
    };
  };
  return [
    ...seen.layers.filter((phase) => !before.includes(phase)).map(undeclared),
    ...before.filter((phase) => !seen.layers.includes(phase)).map(absent),
  ];
}

function nodeDifferences({ nodes, retiredNodes, kind }: Topology, seen: Observation): Difference[] {
  const declared = new Set([...nodes, ...retiredNodes].map(({ name }) => name));
  const live = new Set(seen.nodes.map(({ name }) => name));
  const joined = seen.nodes.filter(({ name }) => !declared.has(name));
  return [
    ...joined.map((node) => ({
      summary: `the node ${node.name} is in the cluster, and not declared`,
      edit: { path: ["nodes"], update: (entries: unknown) => [...(entries as unknown[]), nodeEntryOf(node, kind)] },
    })),
    // Only `up` takes a node out, since it must also be drained, reset and unbound.
    ...nodes
      .filter(({ name }) => !live.has(name))
      .map(({ name }) => ({ summary: `the node ${name} is declared, and not in the cluster (kept)` })),
  ];
}

/** What the cluster has, laid over what the file still waits for. */
function merged(declared: unknown, seen: unknown): unknown {
  if (Array.isArray(declared)) return [...new Set([...declared, ...((seen ?? []) as unknown[])])];
  return isMapping(declared) ? { ...declared, ...(seen as object) } : (seen ?? declared);
}

/** `edit` makes the file say a value. Values are never shown, since a flag may hold a secret. */
function differing(
  what: string,
  declared: unknown,
  seen: unknown,
  prune: boolean,
  edit: (value: unknown) => Edit,
): Difference[] {
  if (isDeepStrictEqual(declared, seen) || (isUnset(declared) && isUnset(seen))) return [];
  const value = prune ? seen : merged(declared, seen);
  if (isDeepStrictEqual(value, declared))
    return [{ summary: `${what}: not all on the cluster (kept without --prune)` }];
  return [{ summary: `${what}: otherwise on the cluster`, edit: edit(isUnset(value) ? undefined : value) }];
}

function tuningDifferences({ tuning }: Topology, { settings }: Observation, prune: boolean): Difference[] {
  const declared = settingsByKey(tuning);
  return Object.keys(settings ? { ...declared, ...settings } : {}).flatMap((key) =>
    differing(key, declared[key], settings?.[key], prune, (value) => ({ path: key.split("."), update: () => value })),
  );
}

function markDifferences({ nodes }: Topology, seen: Observation, prune: boolean): Difference[] {
  return nodes.flatMap(({ name, labels, taints }) => {
    const live = seen.nodes.find((node) => node.name === name);
    const setting =
      (key: string) =>
      (value: unknown): Edit => ({
        path: ["nodes"],
        update: (entries) =>
          (entries as { name: string }[]).map((entry) => (entry.name === name ? { ...entry, [key]: value } : entry)),
      });
    if (!live?.labels || !live.taints) return [];
    const slot = (taint: string): string => taint.replace(/=[^:]*/, "");
    // A taint has one value, so the cluster's takes the place of the file's.
    const declared = taints.map(taintText);
    const liveTaints = prune
      ? live.taints
      : [...live.taints, ...declared.filter((one) => !live.taints?.map(slot).includes(slot(one)))];
    return [
      ...differing(`the labels of ${name}`, labels, live.labels, prune, setting("labels")),
      ...differing(`the taints of ${name}`, declared, liveTaints.toSorted(), true, setting("taints")),
    ];
  });
}

/** All that the cluster shows and the file does not say, with the edits that make the file say it. */
export function differencesOf(topology: Topology, seen: Observation, prune: boolean): Difference[] {
  const { network, kubernetesVersion } = topology;
  const version = setting("kubernetes.version", kubernetesVersion, seen.kubernetesVersion);
  const isBehind = semver.lt(seen.kubernetesVersion ?? kubernetesVersion, kubernetesVersion, { loose: true });
  const hardening = setting("hardening.enabled", topology.hardening.enabled, seen.hardened);
  return [
    ...nodeDifferences(topology, seen),
    ...markDifferences(topology, seen, prune),
    ...setting("storage.backend", topology.storage.backend, seen.backend),
    ...layerDifferences(topology, seen, prune),
    ...setting("exposition.mode", topology.exposition, seen.exposition),
    ...setting("network.cni", network.cni, seen.cni),
    ...setting("network.pod_cidr", network.podCidr, seen.podCidr),
    ...setting("network.service_cidr", network.serviceCidr, seen.serviceCidr),
    ...tuningDifferences(topology, seen, prune),
    ...(isBehind ? pending(version, prune) : version),
    ...(seen.hardened ? hardening : pending(hardening, prune)),
  ];
}
