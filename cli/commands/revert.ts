import { readState } from "../../adapters/engine/state";
import type { Stack } from "../../adapters/stack";
import { NestorError, Refusal } from "../../model/common/errors";
import {
  FILE_DIFFERS,
  hasUnfinishedChange,
  heldDeclarations,
  refuseIrreversible,
  type Declaration,
} from "../../model/engine/declarations";
import type { PlannedPhase } from "../../model/engine/run";
import { sequenceOf } from "../../model/phase/sequence";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { mount } from "../runs/changes";
import { followWithCopies, prepareToMount } from "../runs/mount-command";
import { planText } from "../runs/plan-text";
import { refuseHeldScope, requirePhase } from "../runs/scope";
import { planFor, type Situation, type StackPlan } from "../runs/survey";

interface Revert {
  readonly stack: Stack;
  readonly to: Declaration;
  readonly plan: StackPlan;
  readonly planned?: PlannedPhase;
}

async function revertTo(to: Declaration, whole: Stack, situation: Situation): Promise<Revert> {
  const stack = { ...whole, scope: { ...whole.scope, revertTo: to.digest } };
  const plan = await planFor(stack, situation);
  return { stack, to, plan, planned: plan.phases.find(({ name }) => stack.scope.only?.includes(name)) };
}

const fileDiffers = ({ planned }: Revert): boolean => planned?.effects.includes(FILE_DIFFERS) === true;

/** The file's own declaration is applied, and fails: its gate held only until the pods crashed. */
function failsAsDeclared(revert: Revert): boolean {
  const { changes = [], findings = [] } = revert.planned ?? {};
  return !fileDiffers(revert) && changes.length === 0 && findings.some((one) => !one.startsWith("unconfirmed"));
}

export const run: CommandRunner = async (invocation) => {
  const [phase = ""] = invocation.args;
  const stack = { ...(await invocation.stack()), scope: { only: [phase] } };
  requirePhase(stack, phase);
  refuseIrreversible(phase);
  refuseHeldScope(stack);
  if (!sequenceOf(stack.topology).includes(phase))
    throw new Refusal(`${phase} is retired, or not in the topology. Declare it again, and run \`nestor up\`.`);
  const { resources = [] } = readState(stack);
  const [last, earlier] = heldDeclarations(resources, phase);
  if (!last) {
    throw new Refusal(
      `state has no declaration of ${phase} whose gate held. Put the former one back in the file, and run ` +
        `\`nestor up -s ${stack.name} --only ${phase}\`.`,
    );
  }
  const situation = await prepareToMount(stack);
  if (!situation.refreshable)
    throw new NestorError(
      `The API does not answer. \`nestor up -s ${stack.name} --skip ${phase}\` repairs that first.`,
    );

  const first = await revertTo(last, stack, situation);
  const revert =
    earlier && !hasUnfinishedChange(resources, phase) && failsAsDeclared(first)
      ? await revertTo(earlier, stack, situation)
      : first;
  const since = `what it declared on ${revert.to.date.slice(0, 16).replace("T", " ")} UTC`;
  const isDue = revert.planned?.action !== "none";
  revert.plan.warnings.forEach(warn);
  if (isDue) {
    console.error(`${planText(stack, revert.plan)}\n`);
    await invocation.confirm(`Take ${phase} of the ${stack.topology.kind} stack ${stack.name} back to ${since}?`);
  }
  const phases = isDue ? await mount(revert.stack, { ...situation, isPlanShown: true }, "revert") : [];
  await followWithCopies(stack, isDue);
  invocation.report({ stack: stack.name, phases, declared: revert.to.date, fileDiffers: fileDiffers(revert) }, () =>
    [
      isDue ? `${phase} is back to ${since}.` : `${phase} runs ${since}, and its gate holds. Nothing to revert.`,
      ...(fileDiffers(revert)
        ? [
            "The file still differs, and the next `up` would apply it. Fix it, or keep every run off the phase with " +
              `\`nestor hold ${phase} -s ${stack.name} --for 24h --reason TEXT\`.`,
          ]
        : []),
    ].join("\n"),
  );
};
