import { withEngineLock } from "../../adapters/engine/locks";
import { clusterOf } from "../../adapters/kube/credentials";
import { removeLeftovers } from "../../adapters/kube/legacy-exposure";
import { describeRef } from "../../model/phase/kube-object";
import type { CommandRunner } from "../command";
import { mount } from "../runs/changes";
import { prepareToMount, reportMount, showPlan } from "../runs/mount-command";
import { readSavedPlan, refuseStalePlan } from "../runs/saved-plan";
import { hasWork } from "../runs/survey";

export const run: CommandRunner = async (invocation) => {
  const { yes, plan: planFile } = invocation.options;
  const stack = await invocation.stack();
  const saved = typeof planFile === "string" ? readSavedPlan(planFile) : undefined;
  const situation = await prepareToMount(stack);

  const { leftovers } = situation;
  if (saved || !yes || leftovers.length) {
    const plan = await showPlan(stack, situation);
    if (saved) refuseStalePlan(saved, stack, plan);
    if (!hasWork(plan))
      return reportMount(
        invocation,
        stack,
        plan.phases.map(({ name, action }) => ({ name, action, seconds: 0 })),
      );
    await invocation.confirm(`Apply this plan to the ${stack.topology.kind} stack ${stack.name}?`);
  }

  const named = leftovers.map(describeRef).join(", ");
  const removesLeftovers = leftovers.length > 0 && (await invocation.agrees(`Also remove the leftovers ${named}?`));
  const phases = await mount(stack, situation);
  if (removesLeftovers) {
    await withEngineLock(stack, async () => removeLeftovers(await clusterOf(stack), leftovers));
    console.error(`Removed ${named}.`);
  }
  await reportMount(invocation, stack, phases);
};
