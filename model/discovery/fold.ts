import { phasesOn, withNeeds } from "../graph";
import { expandLayers, LAYER_PHASES } from "../layers";
import { sequenceOf } from "../sequence";
import type { Edit } from "../topology/edit";
import type { Topology } from "../topology/types";
import { nodeEntryOf } from "./describe";
import type { Observation } from "./observation";
import { compareVersions } from "./readings";

/** One way in which the cluster differs from the file. Without an edit, it is only reported. */
export interface Difference {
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

function layerDifferences(topology: Topology, seen: Observation, prune: boolean): Difference[] {
  const backend = seen.backend ?? topology.storage.backend;
  const stays = (phase: string): boolean =>
    phasesOn(backend).includes(phase) && (!prune || seen.layers.includes(phase));
  // An alias that is only partly there gives way to those of its phases that are.
  const kept = topology.layers.flatMap((layer) => {
    const phases = expandLayers([layer], backend);
    return phases.every(stays) ? [layer] : phases.filter(stays);
  });
  const sequence = (layers: readonly string[]): string[] =>
    sequenceOf({ ...topology, layers, storage: { ...topology.storage, backend } }).filter((phase) =>
      LAYER_PHASES.includes(phase),
    );
  const layers = [...new Set([...kept, ...seen.layers.filter((phase) => !sequence(kept).includes(phase))])];
  // An empty list would hand over to the profile.
  const edit = { path: ["layers"], update: (): string[] => (layers.length > 0 ? layers : ["base"]) };
  const [before, after] = [sequenceOf(topology).filter((phase) => LAYER_PHASES.includes(phase)), sequence(layers)];
  const absent = (phase: string): Difference => {
    const summary = `${phase} is declared, and not on the cluster`;
    if (!after.includes(phase)) return { summary, edit };
    const isNeeded = withNeeds(seen.layers, backend).includes(phase);
    return { summary: `${summary} (${isNeeded || prune ? "kept, since it is needed" : "kept without --prune"})` };
  };
  return [
    ...seen.layers
      .filter((phase) => !before.includes(phase))
      .map((phase) => ({ summary: `${phase} is on the cluster, and not declared`, edit })),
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

/** All that the cluster shows and the file does not say, with the edits that make the file say it. */
export function differencesOf(topology: Topology, seen: Observation, prune: boolean): Difference[] {
  const { network, kubernetesVersion } = topology;
  const version = setting("kubernetes.version", kubernetesVersion, seen.kubernetesVersion);
  const isBehind = compareVersions(seen.kubernetesVersion ?? "", kubernetesVersion) < 0;
  const hardening = setting("hardening.enabled", topology.hardening.enabled, seen.hardened);
  return [
    ...nodeDifferences(topology, seen),
    ...setting("storage.backend", topology.storage.backend, seen.backend),
    ...layerDifferences(topology, seen, prune),
    ...setting("exposition.mode", topology.exposition, seen.exposition),
    ...setting("network.cni", network.cni, seen.cni),
    ...setting("network.pod_cidr", network.podCidr, seen.podCidr),
    ...setting("network.service_cidr", network.serviceCidr, seen.serviceCidr),
    ...(isBehind ? pending(version, prune) : version),
    ...(seen.hardened ? hardening : pending(hardening, prune)),
  ];
}
