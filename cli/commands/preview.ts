import { UsageError } from "../../model/common/errors";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { choiceOption } from "../options";
import { planMarkdown } from "../runs/plan-markdown";
import { planText } from "../runs/plan-text";
import { savePlan } from "../runs/saved-plan";
import { scoped } from "../runs/scope";
import { hasWork, planFor, situationOf } from "../runs/survey";
import { setUpToPreview } from "../runs/tools";

const CHANGES_PENDING = 3;

export const run: CommandRunner = async (invocation) => {
  const { out, detailedExitcode } = invocation.options;
  const format = choiceOption(invocation.options, "format", ["text", "markdown"]);
  if (format && invocation.options.json) throw new UsageError("Give --format or --json, not both.");
  const stack = scoped(await invocation.stack(), invocation.options);
  await setUpToPreview(stack);
  const plan = await planFor(stack, await situationOf(stack));
  plan.warnings.forEach(warn);
  if (typeof out === "string") savePlan(out, stack, plan);
  const phases = plan.phases.map(({ digest, objects, ...shown }) => shown);
  invocation.report({ stack: stack.name, phases, leftovers: plan.leftovers }, () =>
    (format === "markdown" ? planMarkdown : planText)(stack, plan),
  );
  return detailedExitcode && hasWork(plan) ? CHANGES_PENDING : 0;
};
