import { judge } from "../../adapters/verdicts/checks";
import { plansOf } from "../../components/catalogue";
import type { TaskResult } from "../../components/runner/task";
import { combine, ok, skip, type Finding } from "../../model/verdicts/health/live";
import type { PhasePlan } from "../../model/phase";
import { workerNodes } from "../../model/topology/nodes";
import type { Topology } from "../../model/topology/types";
import { proveNodeLoss } from "./node-loss";
import { hasStorage, type Trial } from "./trial";
import { proveDns, proveExposure, proveStorage } from "./web-proofs";

export interface Scenario {
  readonly name: string;
  readonly summary: string;
  /** It takes something down for a while, so it never runs on prod. */
  readonly disruptive: boolean;
  /** Why it does not fit the topology. */
  readonly misfit?: string;
  prove(trial: Trial): Promise<Finding>;
}

const PROOF_TASK = /^prove-/;

/** A proof that does not apply returns normally, so that its phase still mounts. That is no pass. */
function findingOf(result: TaskResult): Finding {
  return typeof result === "object" ? skip(result.skip) : ok("the proof passed");
}

/** A phase's gate, and each of its tasks that is a proof. Those count as disruptive: they may leave data behind. */
function ofPhase(phase: string, { gate, steps }: PhasePlan): Scenario[] {
  const proofs = steps
    .flatMap((step) => (step.kind === "tasks" ? step.tasks : []))
    .filter(({ run }) => PROOF_TASK.test(run));
  return [
    {
      name: `${phase}/gate`,
      summary: `The gate of ${phase} holds`,
      disruptive: false,
      prove: async ({ stack }) => combine(await judge(stack, gate.checks), `its ${gate.checks.length} check(s) hold`),
    },
    ...proofs.map((task) => ({
      name: `${phase}/${task.name}`,
      summary: `A proof that ${phase} passes when it is mounted`,
      disruptive: true,
      prove: (trial: Trial) => trial.runTask(phase, task).then(findingOf),
    })),
  ];
}

export function scenariosOf(topology: Topology): Scenario[] {
  const scenarios: Scenario[] = [
    ...[...plansOf(topology)].flatMap(([phase, plan]) => ofPhase(phase, plan)),
    {
      name: "storage",
      summary: "A claim's data outlives its pod",
      disruptive: false,
      misfit: hasStorage(topology) ? undefined : "the topology has no storage layer",
      prove: proveStorage,
    },
    { name: "dns", summary: "A pod reaches a Service by its three names", disruptive: false, prove: proveDns },
    {
      name: "exposure",
      summary: "A node port answers on every node",
      disruptive: false,
      misfit: topology.exposition === "none" ? "exposition.mode is none" : undefined,
      prove: proveExposure,
    },
    {
      name: "node-loss",
      summary: "A pod moves when its node is powered off",
      disruptive: true,
      misfit: workerNodes(topology).length > 0 ? undefined : "the topology has no node that is only a worker",
      prove: proveNodeLoss,
    },
  ];
  const barred = (scenario: Scenario): boolean => scenario.disruptive && topology.kind === "prod";
  return scenarios.map((it) => (barred(it) ? { ...it, misfit: "it is disruptive, and the stack is prod" } : it));
}
