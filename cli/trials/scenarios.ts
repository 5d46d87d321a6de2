import { judge } from "../../adapters/verdicts/checks";
import { plansOf } from "../../components/catalogue";
import type { TaskResult } from "../../components/runner/task";
import { combine, ok, skip, type Finding } from "../../model/verdicts/health/live";
import type { PhasePlan } from "../../model/phase";
import { workerNodes } from "../../model/topology/nodes";
import type { Topology } from "../../model/topology/types";
import { checkNodeLoss } from "./node-loss";
import { hasStorage, type Trial } from "./trial";
import { checkDns, checkExposure, checkStorage } from "./web-checks";

export interface Scenario {
  readonly name: string;
  readonly summary: string;
  /** It takes something down for a while, so it never runs on prod. */
  readonly disruptive: boolean;
  /** Why it does not fit the topology. */
  readonly misfit?: string;
  verify(trial: Trial): Promise<Finding>;
}

const CHECK_TASK = /^prove-/;

/** A check that does not apply returns normally, so that its phase still mounts. That is no pass. */
function findingOf(result: TaskResult): Finding {
  return typeof result === "object" ? skip(result.skip) : ok("the check passed");
}

/** A phase's gate, and each of its tasks that is a check. Those count as disruptive: they may leave data behind. */
function ofPhase(phase: string, { gate, steps }: PhasePlan): Scenario[] {
  const checks = steps
    .flatMap((step) => (step.kind === "tasks" ? step.tasks : []))
    .filter(({ run }) => CHECK_TASK.test(run));
  return [
    {
      name: `${phase}/gate`,
      summary: `The gate of ${phase} holds`,
      disruptive: false,
      verify: async ({ stack }) => combine(await judge(stack, gate.checks), `its ${gate.checks.length} check(s) hold`),
    },
    ...checks.map((task) => ({
      name: `${phase}/${task.name}`,
      summary: `A check that ${phase} passes when it is mounted`,
      disruptive: true,
      verify: (trial: Trial) => trial.runTask(phase, task).then(findingOf),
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
      verify: checkStorage,
    },
    { name: "dns", summary: "A pod reaches a Service by its three names", disruptive: false, verify: checkDns },
    {
      name: "exposure",
      summary: "A node port answers on every node",
      disruptive: false,
      misfit: topology.exposition === "none" ? "exposition.mode is none" : undefined,
      verify: checkExposure,
    },
    {
      name: "node-loss",
      summary: "A pod moves when its node is powered off",
      disruptive: true,
      misfit: workerNodes(topology).length > 0 ? undefined : "the topology has no node that is only a worker",
      verify: checkNodeLoss,
    },
  ];
  const barred = (scenario: Scenario): boolean => scenario.disruptive && topology.kind === "prod";
  return scenarios.map((it) => (barred(it) ? { ...it, misfit: "it is disruptive, and the stack is prod" } : it));
}
