import { pendingPhases, type PlannedPhase } from "../../model/engine/run";
import { awaitedBy } from "../../model/topology/graph";
import type { Hardening } from "../../model/topology/types";
import type { CommandRunner } from "../command";
import { mount, unmount } from "../runs/changes";
import { prepareToMount, reportMount, showPlan } from "../runs/mount-command";
import { phasesToRemove } from "../runs/rollback-plan";

function firstDue(pending: readonly PlannedPhase[], hardening: Hardening): PlannedPhase | undefined {
  const isPending = (phase: string): boolean => pending.some(({ name }) => name === phase);
  return pending.find(({ name }) => !awaitedBy(name, hardening).some(isPending));
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const situation = await prepareToMount(stack);
  const first = firstDue(pendingPhases((await showPlan(stack, situation)).phases), stack.topology.hardening);
  if (!first) return reportMount(invocation, stack, []);

  if (first.action === "remove") {
    const phases = phasesToRemove(stack, first.name, true);
    await invocation.confirm(`Remove ${phases.join(", ")} from ${stack.name}, with the data?`);
    return reportMount(invocation, stack, await unmount(stack, phases));
  }
  // A machine can go only once its node has left the cluster, so these two change together.
  const together = first.name === "machines" && first.action === "update" && situation.clusterAnswers;
  const phases = together ? ["machines", "bootstrap"] : [first.name];
  await invocation.confirm(`Go on and ${first.action} ${phases.join(" and ")} on the stack ${stack.name}?`);
  await reportMount(
    invocation,
    stack,
    await mount({ ...stack, scope: { only: phases } }, { ...situation, isPlanShown: true }, "next"),
  );
};
