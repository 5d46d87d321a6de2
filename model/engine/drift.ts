// Whether a refresh would find anything. It may say yes for nothing, which only costs that refresh.
import { keyOf, refOf, type KubeObject } from "../phase/kube-object";
import type { LiveMetadata } from "../phase/live-objects";
import type { StateResource } from "./state";

type Live = Pick<KubeObject, "apiVersion" | "kind"> & { readonly metadata: LiveMetadata };

export interface RecordedObject {
  readonly inputs: KubeObject;
  readonly outputs?: Partial<Live>;
  readonly initErrors?: readonly string[];
}

export function recordedObjects(resources: readonly StateResource[]): RecordedObject[] {
  return resources.filter(({ type }) => type.startsWith("kubernetes:")) as unknown as RecordedObject[];
}

/** What others have added to a mapping is theirs. A secret is encrypted in state, and so never matches. */
export function holds(live: unknown, declared: unknown): boolean {
  if (typeof declared !== "object" || declared === null) return live === declared;
  if (typeof live !== "object" || live === null) return false;
  if (Array.isArray(declared) && (live as unknown[]).length !== declared.length) return false;
  return Object.entries(declared).every(([key, value]) => holds((live as Record<string, unknown>)[key], value));
}

export function mayHaveDrifted(recorded: readonly RecordedObject[], objects: readonly Live[]): boolean {
  const byKey = new Map(objects.map((object) => [keyOf(refOf(object)), object]));
  return recorded.some(({ inputs, outputs, initErrors }) => {
    // Until a refresh clears these, the engine applies the object again, even in a phase that the run leaves alone.
    if (initErrors?.length) return true;
    const live = byKey.get(keyOf(refOf(inputs)));
    if (!live || live.metadata.deletionTimestamp || live.metadata.uid !== outputs?.metadata?.uid) return true;
    return live.metadata.resourceVersion !== outputs?.metadata?.resourceVersion && !holds(live, inputs);
  });
}
