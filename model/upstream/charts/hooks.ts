// What Helm's annotations mean.
import type { KubeObject } from "../../phase/kube-object";

export type HookEvent = `${"pre" | "post"}-${"install" | "upgrade" | "rollback" | "delete"}`;
export type DeletePolicy = "before-hook-creation" | "hook-succeeded" | "hook-failed";

function wordsOf({ metadata }: KubeObject, annotation: string): string[] {
  const words = String(metadata.annotations?.[`helm.sh/${annotation}`] ?? "").split(",");
  return words.map((word) => word.trim().toLowerCase()).filter(Boolean);
}

export const isHook = (object: KubeObject): boolean => wordsOf(object, "hook").length > 0;

/** By weight, then by name, and else in Helm's order of kinds, which is the one that it prints. */
export function hooksFor(hooks: readonly KubeObject[], event: HookEvent): KubeObject[] {
  const weightOf = (hook: KubeObject): number => Number(/^[+-]?\d+$/.exec(wordsOf(hook, "hook-weight").join()) ?? 0);
  const byName = (...[one, other]: [KubeObject, KubeObject]): number =>
    Number(one.metadata.name > other.metadata.name) - Number(one.metadata.name < other.metadata.name);
  return hooks
    .filter((hook) => wordsOf(hook, "hook").includes(event))
    .sort((one, other) => weightOf(one) - weightOf(other) || byName(one, other));
}

/** Helm never deletes a CRD, since its objects would go too. */
export function isDeletedAt(hook: KubeObject, moment: DeletePolicy): boolean {
  const policies = wordsOf(hook, "hook-delete-policy");
  return (
    hook.kind !== "CustomResourceDefinition" && (policies.length ? policies : ["before-hook-creation"]).includes(moment)
  );
}
