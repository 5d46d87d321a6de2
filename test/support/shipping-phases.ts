// The phases that an application is shipped through, without the programs that a sandbox can't get.
import fs from "node:fs";
import path from "node:path";
import { parse } from "yaml";
import { packageRoot } from "../../adapters/system/project";
import { imageBuilds, builtImage } from "../../components/bricks/image-builds";
import { namespaceOf } from "../../components/bricks/manifests";
import { mergeBricks } from "../../components/bricks/merge";
import { deploymentOf, rolledOut } from "../../components/bricks/workload";
import { builtInPhase } from "../../components/catalogue";
import type { PhaseDefinition } from "../../model/phase";
import { withObjects } from "../../model/phase/plan-contents";
import type { Recipe } from "../../model/phase/recipes";
import { image } from "../../model/upstream/images";

export const noCertManager: PhaseDefinition = {
  name: "cert-manager",
  plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }),
};

/** Argo CD's real CRDs and its Secret, and none of its programs. */
export const idleArgoCd: PhaseDefinition = {
  name: "gitops",
  plan(topology) {
    const plan = builtInPhase("gitops").plan(topology);
    const adjust = (objects) =>
      objects.filter(({ metadata }) => /^(applications\.|appprojects\.|argocd-secret$)/.test(metadata.name));
    const runsArgo = (check: any) =>
      check.kind === "http"
        ? check.namespace === "argocd"
        : check.kind === "rollout" && check.object.namespace === "argocd";
    return {
      ...plan,
      steps: plan.steps.map((step) => (step.kind === "source" ? { ...step, adjust } : step)),
      gate: { ...plan.gate, checks: plan.gate.checks.filter((check) => !runsArgo(check)) },
    };
  },
};

/** The runner's own pod, where Gitea's image gives bash and git. It waits for a test to run a job in it. */
export const idleRunner: PhaseDefinition = {
  name: "gitea-runner",
  plan: (topology) =>
    withObjects(builtInPhase("gitea-runner").plan(topology), (object: any) => {
      if (object.kind === "Deployment")
        Object.assign(object.spec.template.spec.containers[0], {
          image: image(topology, "gitea"),
          command: ["sh", "-c", "echo idle >/data/.runner; exec sleep 86400"],
        });
      return object;
    }),
};

/** Builds an image, and runs it as the Deployment built/built. */
export function builtPhase(recipe: Recipe, command: string[]): PhaseDefinition {
  const place = { namespace: "built", name: "built" };
  const resources = { cpu: "1m", memory: "8Mi", memoryLimit: "64Mi" };
  const pod = { terminationGracePeriodSeconds: 1 };
  const objects = [
    namespaceOf("built"),
    deploymentOf({ ...place, image: builtImage(recipe).reference, uid: 1000, command, resources, pod }),
  ];
  return {
    name: "built",
    needs: ["registry"],
    builds: [recipe],
    plan: (topology) =>
      mergeBricks(imageBuilds(topology, "built"), {
        perimeter: { namespaces: ["built"] },
        steps: [{ kind: "objects", objects }],
        gate: { checks: [rolledOut(place)], timeoutSeconds: 120 },
      }),
  };
}

/** The code blocks of docs/shipping.md. */
export function guide() {
  const text = fs.readFileSync(path.join(packageRoot, "docs/shipping.md"), "utf8");
  const blocks = (language: string) =>
    [...text.matchAll(new RegExp("```" + language + "\n(.*?)```", "gs"))].map(([, block]) => block!);
  const [[access, image, push], [workflow, application]] = [blocks("sh"), blocks("yaml")];
  return {
    access: access!,
    image: image!,
    push: push!,
    job: parse(workflow!).jobs.ship.steps[0].run as string,
    application: application!,
  };
}
