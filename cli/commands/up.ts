import { withEngineLock } from "../../adapters/engine/locks";
import { clusterOf } from "../../adapters/kube/credentials";
import { removeLeftovers } from "../../adapters/kube/legacy-exposure";
import { describeRef } from "../../model/phase/kube-object";
import type { CommandRunner } from "../command";
import { mount } from "../runs/changes";
import { prepareToMount, reportMount, showPlan } from "../runs/mount-command";
import { readSavedPlan, refuseStalePlan } from "../runs/saved-plan";
import { refuseHeldScope, scoped } from "../runs/scope";
import { hasWork } from "../runs/survey";

export const run: CommandRunner = async (invocation) => {
  const { yes, plan: planFile } = invocation.options;
  const whole = await invocation.stack();
  const saved = typeof planFile === "string" ? readSavedPlan(planFile) : undefined;
  const stack = scoped(whole, invocation.options, saved?.scope);
  refuseHeldScope(stack);
  const situation = await prepareToMount(stack);

  const { leftovers } = situation;
  const isPlanShown = Boolean(saved || !yes || leftovers.length);
  if (isPlanShown) {
    const plan = await showPlan(stack, situation);
    if (saved) refuseStalePlan(saved, stack, plan);
    if (!hasWork(plan))
      return reportMount(
        invocation,
        stack,
        plan.phases.map(({ name, action, diff }) => ({ name, action, seconds: 0, diff })),
      );
    await invocation.confirm(`Apply this plan to the ${stack.topology.kind} stack ${stack.name}?`);
  }

  const named = leftovers.map(describeRef).join(", ");
  const removesLeftovers = leftovers.length > 0 && (await invocation.agrees(`Also remove the leftovers ${named}?`));
  const phases = await mount(stack, { ...situation, isPlanShown });
  if (removesLeftovers) {
    await withEngineLock(stack, async () => removeLeftovers(await clusterOf(stack), leftovers));
    console.error(`Removed ${named}.`);
  }
  await reportMount(invocation, stack, phases);
};
