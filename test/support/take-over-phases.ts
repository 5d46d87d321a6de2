// The phases that the take-over's tests mount.
import fs from "node:fs";
import { builtInPhase } from "../../components/catalogue";
import { gitea } from "../../components/phases/gitops/gitea";
import { mergeBricks } from "../../components/bricks/merge";
import type { PhaseDefinition, Step } from "../../model/phase";
import { sequenceOf } from "../../model/phase/sequence";
import { openStack } from "../../adapters/stack";

/** Gitea without Argo CD, whose manifests a sandbox can't get. */
export const forge: PhaseDefinition = { name: "forge", needs: ["storage-simple"], plan: (t) => mergeBricks(gitea(t)) };

/** For an API server with no node: the objects that nestor writes itself, and Rook's CRDs from `rook-crds.json`. */
export function ownObjectsOnly(stack: string, root: string): PhaseDefinition[] {
  const needsNoTask = (object: object) => !JSON.stringify(object).includes("\uE000output");
  const crds = JSON.parse(fs.readFileSync(`${root}/rook-crds.json`, "utf8"));
  const kept = (step: Step): Step | [] => {
    if (step.kind === "source" && step.source === "rook") return { kind: "objects", objects: crds };
    return step.kind === "objects" ? { ...step, objects: step.objects.filter(needsNoTask) } : [];
  };
  return sequenceOf(openStack(stack, root).topology).map((name) => ({
    name,
    plan(topology) {
      const { perimeter, steps } = builtInPhase(name).plan(topology);
      const gate = { checks: [], timeoutSeconds: 1 };
      return { perimeter: { ...perimeter, crdGroups: [], nodeCleanup: undefined }, steps: steps.flatMap(kept), gate };
    },
  }));
}
