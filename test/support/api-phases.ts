// The platform's phases as they are, less what needs a node or a running pod.
import { builtInPhase } from "../../components/catalogue";
import type { PhaseDefinition, Task } from "../../model/phase";
import type { Backend } from "../../model/topology/types";

const ON_BOTH = [
  ...["cert-manager", "monitoring", "gitops", "dataops", "gitops-seed"],
  ...["mlflow", "buildkit", "gitea-runner", "dashboard"],
];

export const API_PHASES: Record<Backend, string[]> = {
  ceph: ["ceph", "sc", "datalake", "volume-snapshots", ...ON_BOTH],
  "local-path": ON_BOTH,
};

const NEEDS_A_NODE_OR_POD = ["check-ceph-disks", "build-images", "create-bucket", "gitea-admin", "seed-repository"];

function withoutGitea({ name, secretOutput }: Task): Task {
  const object = { resource: "secret", namespace: "gitea", name: "gitea-admin" };
  return { name, secretOutput, run: "read-key", input: { object, key: "username" } };
}

/** What that task would leave, for the gate. */
function tokenSecrets({ input }: Task): Task[] {
  return (input as any).tokens.map(({ secret }) => ({
    name: secret.name,
    run: "create-once",
    input: { object: { apiVersion: "v1", kind: "Secret", metadata: secret } },
  }));
}

function onBareApi(name: string): PhaseDefinition {
  return {
    name,
    plan(topology) {
      const plan = builtInPhase(name).plan(topology);
      const steps = plan.steps.map((step) => {
        if (step.kind !== "tasks") return step;
        const kept = step.tasks.filter(({ run }) => !NEEDS_A_NODE_OR_POD.includes(run));
        return {
          ...step,
          tasks: kept.flatMap((task) =>
            task.run === "gitea-access" ? tokenSecrets(task) : task.run === "runner-token" ? withoutGitea(task) : task,
          ),
        };
      });
      return { ...plan, steps, perimeter: { ...plan.perimeter, nodeCleanup: undefined } };
    },
  };
}

/** These are mounted on real nodes elsewhere. */
function empty(name: string): PhaseDefinition {
  return { name, plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }) };
}

export function apiPhases(backend: Backend): PhaseDefinition[] {
  const elsewhere = ["machines", "bootstrap", "registry", ...(backend === "ceph" ? [] : ["storage-simple"])];
  return [...elsewhere.map(empty), ...API_PHASES[backend].map(onBareApi)];
}
