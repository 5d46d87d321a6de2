import type { PhaseFootprint } from "../../../model/phase/footprint";
import { PHASE_LABEL, refOf, type ObjectRef } from "../../../model/phase/kube-object";
import type { KubeClient } from "../client";
import { Survey } from "./survey";

/** What exists in the phase's footprint and belongs to no phase. */
export async function unowned(
  client: KubeClient,
  phase: string,
  { perimeter, outside }: PhaseFootprint,
): Promise<ObjectRef[]> {
  const survey = new Survey(client, phase, perimeter);
  const found = await Promise.all([survey.namespaces(), survey.definitions(), survey.existing(outside)]);
  const refs = found
    .flat()
    .filter(({ metadata }) => !metadata.labels?.[PHASE_LABEL])
    .map(refOf);
  return [...new Map(refs.map((ref) => [JSON.stringify(ref), ref])).values()];
}

/** From here on the phase updates these objects as its own. */
export async function handOver(client: KubeClient, phase: string, refs: readonly ObjectRef[]): Promise<void> {
  for (const ref of refs) await client.patch(ref, { metadata: { labels: { [PHASE_LABEL]: phase } } });
}
