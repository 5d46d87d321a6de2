// The settings of the cluster and of its nodes that a run changes, as values.
import { changedSettings, type DiffEntry, type FieldChange } from "../engine/diff";
import { COMPONENTS, settingsByKey } from "../topology/tuning";
import { namesOf } from "./hosts";
import { departuresOf, isComponent, valuesOfPart } from "./node-settings";
import type { ClusterView } from "./state";
import { SYSTEM } from "./system-objects";

function entry(kind: string, name: string, fields: readonly FieldChange[], restarts: boolean = false): DiffEntry[] {
  return fields.length > 0 || restarts ? [{ action: "update", kind, name, restarts, fields }] : [];
}

const RESTARTED: Readonly<Record<string, string>> = { coredns: "Deployment", "kube-proxy": "DaemonSet" };

/** A new Corefile is followed by new pods. */
function restartedByTweaks({ tweaks }: ClusterView): DiffEntry[] {
  return Object.entries(RESTARTED)
    .filter(([name]) => tweaks.some((tweak) => tweak.resource !== "node" && tweak.name === name))
    .map(([name, kind]) => ({ action: "update", kind, namespace: SYSTEM, name, restarts: true, fields: [] }));
}

/** By their keys in the file, then as each node has them. */
export function settingsDiff(view: ClusterView): DiffEntry[] {
  const [recorded, wanted] = [view.recorded, settingsByKey(view.topology.tuning)];
  const declared = changedSettings(recorded, wanted).map((field) => ({
    ...field,
    path: field.path.replace(/^\["([^"]*)"\]/, "$1"),
  }));
  const onNodes = namesOf(view.topology.nodes).flatMap((node) =>
    departuresOf(view, node).flatMap(({ part }) => {
      const fields = changedSettings(...valuesOfPart(view, node, part));
      return entry(
        "Settings",
        `${node}/${isComponent(part) ? COMPONENTS[part].program : part}`,
        fields,
        isComponent(part),
      );
    }),
  );
  return [
    ...entry("Settings", "site", declared),
    ...view.unmarked.flatMap(({ node, fields = [] }) => entry("Node", node, fields)),
    ...onNodes,
    ...restartedByTweaks(view),
  ];
}
