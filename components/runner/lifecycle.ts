// The tasks that the base gives every phase.
import { z } from "zod";
import { awaitGate } from "../../adapters/verdicts/checks/gate";
import { tell } from "../../adapters/engine/run-folder";
import { recordBareRemoval } from "./bare-history";
import { clusterOf } from "../../adapters/kube/credentials";
import { driverOf } from "../../adapters/machines/driver";
import { foreignObjects, tracesOf, wipePerimeter } from "../../adapters/kube/perimeter";
import { updateRecord } from "../../adapters/stack/identity-record";
import type { Stack } from "../../adapters/stack";
import type { Gate } from "../../model/phase/checks";
import { isDisposable } from "../../model/topology/destruction";
import { NestorError, Refusal } from "../../model/common/errors";
import { reachesIntoCluster, type PhaseFootprint } from "../../model/phase/perimeter";
import { uninstall } from "./hooks";
import { readState } from "../../adapters/engine/state";
import { isStoredObject, storedKey } from "../../model/engine/owners";
import { recordedPhases, type StateResource } from "../../model/engine/state";
import { keyOf, PHASE_LABEL, refOf } from "../../model/phase/kube-object";
import { phaseNamed } from "../../model/phase/registry";
import { namesOfPhase } from "../../model/topology/addons";
import type { Live } from "../../model/verdicts/health/live";
import { defineTask, shaped, type TaskContext } from "./task";

const footprint = shaped<PhaseFootprint>({ perimeter: z.looseObject({}), outside: z.array(z.looseObject({})) });
const imageList = z.object({
  images: z.array(z.string()),
  wheels: z.array(z.array(z.string()).readonly()).readonly().optional(),
});
const gate = shaped<Gate>({ checks: z.array(z.looseObject({ kind: z.string() })), timeoutSeconds: z.number() });

/** Whether an object under another label is the stack's all the same. The program has checked that it may move. */
function movesTo(stack: Stack, phase: string, { outside }: PhaseFootprint): (object: Live) => boolean {
  let stored: readonly StateResource[] | undefined;
  return (object) => {
    const [label, key] = [object.metadata.labels?.[PHASE_LABEL], keyOf(refOf(object))];
    if (!label) return false;
    if (namesOfPhase(stack.topology, phase).includes(label)) return true;
    stored ??= readState(stack).resources ?? [];
    if (object.kind !== "CustomResourceDefinition") return stored.filter(isStoredObject).map(storedKey).includes(key);
    return outside.map(keyOf).includes(key) && recordedPhases(stored).some(({ name }) => name === label);
  };
}

/** The provider would silently take over an object that is already there, and a rollback would then delete it. */
export async function refuseForeignObjects(stack: Stack, phase: string, wanted: PhaseFootprint): Promise<void> {
  if (!reachesIntoCluster(wanted)) return;
  const foreign = await foreignObjects(
    await clusterOf(stack),
    phase,
    wanted.perimeter,
    wanted.outside,
    movesTo(stack, phase, wanted),
  );
  if (foreign.length === 0) return;
  throw new Refusal(
    `the phase ${phase} would take over what nestor did not create: ${foreign.join(", ")}. Remove these, or hand ` +
      `them over with \`nestor stack adopt -s ${stack.name} --take-over ${phase}\`, or \`--take-over all\`.`,
  );
}

export const enterPhase = defineTask("enter-phase", footprint, ({ stack, phase, input }) =>
  refuseForeignObjects(stack, phase, input),
);

/** Puts the images in the mirror of a driver that has one. Nodes pull them from there. */
export const loadImages = defineTask("load-images", imageList, async ({ stack, input, progress }) => {
  await (await driverOf(stack)).mirror?.fill(stack, { versions: [], ...input }, progress);
});

export const awaitChecks = defineTask("await-gate", gate, async ({ stack, phase, input, log, progress }) => {
  const notice = (message: string): void => {
    log(message);
    // Any output wakes the CLI, which then reads what it was told.
    console.error(tell({ kind: "notice", phase, message }) ? message.split("\n")[0] : message);
  };
  await awaitGate(stack, input, { progress, notice, replacesPods: true });
});

/** The runner's guards, which come before every undo, are all the work: they make this the first delete to be refused. */
export const allowRollback = defineTask("unseal", z.unknown(), async ({ log }) => log("the guards allow the rollback"));

/** Marks a phase as retired. The engine deletes its workloads afterwards. */
export const retirePhase = defineTask("retire-phase", z.unknown(), async (context) => {
  const call = phaseNamed(context.phase)?.onRetire;
  if (call) await (await import("./lookup")).runTask(call.run, { ...context, input: call.input });
});

export const wipePhase = defineTask("wipe-phase", footprint, async ({ stack, phase, input, log, progress }) => {
  if (!reachesIntoCluster(input)) return;
  await uninstall({ stack, phase, log, progress }, input.perimeter);
  progress("wiping its objects");
  await wipePerimeter(await clusterOf(stack), phase, input.perimeter, { force: isDisposable(stack.topology), log });
});

async function traces({ stack, phase, input }: TaskContext<PhaseFootprint>): Promise<string[]> {
  return reachesIntoCluster(input) ? tracesOf(await clusterOf(stack), phase, input.perimeter) : [];
}

/** The last delete of a phase, and the only one that a mount which failed early has left in state. */
export const leavePhase = defineTask("leave-phase", footprint, async (context) => {
  if ((await traces(context)).length) {
    await wipePhase.run(context);
    const left = await traces(context);
    if (left.length) throw new NestorError(`The phase ${context.phase} left traces: ${left.join(", ")}. Try again.`);
  }
  await recordBareRemoval(context.stack, context.phase);
  // The secret seed has gone with it, on purpose.
  if (context.phase === "bootstrap") await updateRecord(context.stack, (record) => ({ ...record, mounted: false }));
  const cleanup = context.input.perimeter.nodeCleanup;
  if (!cleanup) return;
  context.progress("cleaning the nodes");
  await (await import("./lookup")).runTask(cleanup.run, { ...context, input: cleanup.input });
});
