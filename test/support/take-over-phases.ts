// The phases that the take-over's tests mount.
import fs from "node:fs";
import { builtInPhase } from "../../components/catalogue";
import { gitea } from "../../components/phases/gitops/gitea";
import { mergeBricks } from "../../components/bricks/merge";
import type { PhaseDefinition, PhasePlan, Step } from "../../model/phase";
import { sequenceOf } from "../../model/phase/sequence";
import { referenceOf } from "../../model/upstream/images";
import { openStack } from "../../adapters/stack";
import { operator } from "./original";

/** Gitea without Argo CD, whose manifests a sandbox can't get. */
export const forge: PhaseDefinition = {
  name: "forge",
  needs: ["storage-simple"],
  plan: (t) => mergeBricks(gitea({ ...t, without: ["argocd"] })),
};

/** For an API server with no node: the objects that nestor writes itself, Rook's CRDs from `rook-crds.json`, and a Deployment for each operator. */
export function ownObjectsOnly(stack: string, root: string): PhaseDefinition[] {
  const needsNoTask = (object: object) => !JSON.stringify(object).includes("\uE000output");
  const crds = JSON.parse(fs.readFileSync(`${root}/rook-crds.json`, "utf8"));
  const sources: Record<string, () => any[]> = {
    rook: () => [...crds, operator("rook-ceph/rook-ceph-operator", referenceOf("rook"))],
    "cloudnative-pg": () => [operator("cnpg-system/cnpg-controller-manager", referenceOf("cnpg-operator"))],
  };
  const kept = (step: Step): Step | [] => {
    const upstream = step.kind === "source" && sources[step.source]?.();
    if (upstream) return { kind: "objects", objects: upstream };
    return step.kind === "objects" ? { ...step, objects: step.objects.filter(needsNoTask) } : [];
  };
  const stripped = ({ perimeter, steps }: PhasePlan): PhasePlan => ({
    perimeter: { ...perimeter, crdGroups: [], nodeCleanup: undefined },
    steps: steps.flatMap(kept),
    gate: { checks: [], timeoutSeconds: 1 },
  });
  return sequenceOf(openStack(stack, root).topology).map((name) => ({
    name,
    plan: (topology) => stripped(builtInPhase(name).plan(topology)),
    upgrades(topology) {
      const { planAt, ...rest } = builtInPhase(name).upgrades?.(topology) ?? { programs: [], healthy: [] };
      return { ...rest, planAt: (version) => planAt?.(version) && stripped(planAt(version)!) };
    },
  }));
}
