// Whether a refresh would find anything. It may say yes for nothing, which only costs that refresh.
import { refOf, type KubeObject } from "../phase/kube-object";
import type { LiveMetadata } from "../phase/live-objects";
import { keyOf } from "../phase/ref-key";
import type { StateResource } from "./state";

type Live = Pick<KubeObject, "apiVersion" | "kind"> & { readonly metadata: LiveMetadata };

export interface RecordedObject {
  readonly inputs: KubeObject;
  readonly outputs?: Partial<Live>;
}

export function recordedObjects(resources: readonly StateResource[]): RecordedObject[] {
  return resources.filter(({ type }) => type.startsWith("kubernetes:")) as unknown as RecordedObject[];
}

/** What others have added to a mapping is theirs. A secret is sealed in state, and so never matches. */
function holds(live: unknown, declared: unknown): boolean {
  if (typeof declared !== "object" || declared === null) return live === declared;
  if (typeof live !== "object" || live === null) return false;
  if (Array.isArray(declared) && (live as unknown[]).length !== declared.length) return false;
  return Object.entries(declared).every(([key, value]) => holds((live as Record<string, unknown>)[key], value));
}

export function mayHaveDrifted(recorded: readonly RecordedObject[], objects: readonly Live[]): boolean {
  const byKey = new Map(objects.map((object) => [keyOf(refOf(object)), object]));
  return recorded.some(({ inputs, outputs }) => {
    const live = byKey.get(keyOf(refOf(inputs)));
    if (!live || live.metadata.deletionTimestamp || live.metadata.uid !== outputs?.metadata?.uid) return true;
    return live.metadata.resourceVersion !== outputs?.metadata?.resourceVersion && !holds(live, inputs);
  });
}
