import { isProdExample } from "../../adapters/stack";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { planText } from "../runs/plan-text";
import { savePlan } from "../runs/saved-plan";
import { checkScheduleInputs } from "../runs/schedule";
import { hasWork, planFor, situationOf } from "../runs/survey";
import { setUpToPreview } from "../runs/tools";

const CHANGES_PENDING = 3;

export const run: CommandRunner = async (invocation) => {
  const { out, detailedExitcode } = invocation.options;
  const stack = await invocation.stack();
  if (!isProdExample(stack)) checkScheduleInputs(stack);
  await setUpToPreview(stack);
  const plan = await planFor(stack, await situationOf(stack));
  plan.warnings.forEach(warn);
  if (typeof out === "string") savePlan(out, stack, plan);
  const phases = plan.phases.map(({ digest, objects, ...shown }) => shown);
  invocation.report({ stack: stack.name, phases, leftovers: plan.leftovers, schedule: plan.schedule }, () =>
    planText(stack, plan),
  );
  return detailedExitcode && hasWork(plan) ? CHANGES_PENDING : 0;
};
