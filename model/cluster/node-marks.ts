// The labels and taints that the topology gives a node, among those that others put there.
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { parsedAs } from "../common/json";
import { changedFields, type FieldChange } from "../engine/diff";
import type { LiveNode } from "../phase/live-objects";
import { taintText, type Taint } from "../topology/tuning";
import type { TopologyNode } from "../topology/types";

/** Lists what nestor put on the node, so that it takes off nothing else. */
const MARKS_ANNOTATION = "nestor/marks";

type Marks = Pick<TopologyNode, "labels" | "taints">;

const lastAppliedSchema = z.object({ labels: z.array(z.string()), taints: z.array(z.string()) });
const slotOf = ({ key, effect }: Taint): string => `${key}:${effect}`;

export function lastAppliedMarks({ metadata }: LiveNode): z.infer<typeof lastAppliedSchema> {
  return parsedAs(lastAppliedSchema, metadata.annotations?.[MARKS_ANNOTATION] ?? "") ?? { labels: [], taints: [] };
}

export interface Remarking {
  readonly finding: string;
  readonly fields: readonly FieldChange[];
  /** A JSON merge patch. It replaces the list of taints, so it fails if the node has changed since it was read. */
  readonly patch: object;
}

export function remarking(live: LiveNode, { labels, taints }: Marks): Remarking | undefined {
  const { name, resourceVersion, labels: liveLabels = {} } = live.metadata;
  const liveTaints = (live.spec?.taints ?? []) as readonly Taint[];
  const before = lastAppliedMarks(live);
  const after = { labels: Object.keys(labels), taints: taints.map(slotOf) };
  const setLabels = Object.entries(labels).filter(([key, value]) => liveLabels[key] !== value);
  const oldLabels = before.labels.filter((key) => !after.labels.includes(key));
  const setTaints = taints.filter((taint) => !liveTaints.map(taintText).includes(taintText(taint)));
  const oldTaints = before.taints.filter((slot) => !after.taints.includes(slot));
  if (setLabels.length + setTaints.length === 0 && isDeepStrictEqual(before, after)) return undefined;

  const findings = [
    ...setLabels.map(([key, value]) => `lacks the label ${key}=${value}`),
    ...setTaints.map((taint) => `lacks the taint ${taintText(taint)}`),
    ...oldLabels.map((key) => `is to lose the label ${key}`),
    ...oldTaints.map((slot) => `is to lose the taint ${slot}`),
  ];
  const dropped = [...oldTaints, ...setTaints.map(slotOf)];
  const metadata = {
    resourceVersion,
    labels: Object.fromEntries([...setLabels, ...oldLabels.map((key) => [key, null])]),
    annotations: { [MARKS_ANNOTATION]: after.labels.length + after.taints.length > 0 ? JSON.stringify(after) : null },
  };
  const newTaints = [...liveTaints.filter((one) => !dropped.includes(slotOf(one))), ...setTaints];
  return {
    fields: changedFields(
      { metadata: { labels: liveLabels }, spec: { taints: liveTaints.map(taintText) } },
      { metadata: { labels: { ...liveLabels, ...metadata.labels } }, spec: { taints: newTaints.map(taintText) } },
    ),
    finding: `${name} ${findings.join(", ") || "has labels or taints that are not recorded as nestor's"}`,
    patch: {
      metadata,
      spec: { taints: newTaints },
    },
  };
}
