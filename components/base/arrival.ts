// The program's first steps, before it reads state.
import { benchHasVanished } from "../../adapters/cluster/bench";
import { awaitUnfinishedChange } from "../../adapters/cluster/settle";
import { runningEngine } from "../../adapters/engine/ancestor";
import { refuseWhileLeased } from "../../adapters/engine/locks";
import { hasLostState, refuseLostState } from "../../adapters/engine/lost-state";
import { refuseMisreadPassphrase } from "../../adapters/engine/passphrase";
import { sweepProviders } from "../../adapters/engine/provider-litter";
import { runOfCli } from "../../adapters/engine/run-folder";
import { receiveStack } from "../../adapters/engine/shared-stack";
import { hasState } from "../../adapters/engine/state";
import { backendOf, runningBackend } from "../../adapters/stack/backend";
import { readRecord } from "../../adapters/stack/identity-record";
import { refuseHalfRestored } from "../../adapters/stack/restoring";
import type { Stack } from "../../adapters/stack";
import { Refusal } from "../../model/common/errors";
import { isDisposable, refuseUnlessDisposable } from "../../model/topology/destruction";

/** Pulumi reads no topology, and would start a second state of the stack. */
function refuseOtherBackend(stack: Stack): void {
  const [wanted, running] = [backendOf(stack), runningBackend(stack.root)];
  if (wanted.name === running.name) return;
  throw new Refusal(
    `the state of ${stack.name} is in ${wanted.name}, and Pulumi uses ${running.name}. ` +
      `Run \`export PULUMI_BACKEND_URL='${wanted.name}'\`.`,
  );
}

export async function arrive(stack: Stack, isPreview: boolean): Promise<void> {
  const isBare = !runOfCli();
  if (isBare) refuseOtherBackend(stack);
  if (isBare && !hasState(stack)) refuseMisreadPassphrase(stack);
  // A half-mounted phase has no seal to refuse for it.
  if (isBare && !isDisposable(stack.topology) && runningEngine()?.verb === "destroy")
    refuseUnlessDisposable(stack.topology, `destroying phases of ${stack.name}`);
  sweepProviders(stack);
  if (!isPreview) refuseWhileLeased(stack);
  // Again under the lock: another clone's run may have ended since our command line looked.
  if (isBare || !isPreview) await receiveStack(stack);
  refuseHalfRestored(stack);
  if (hasLostState(stack) && !(await benchHasVanished(stack))) refuseLostState(stack);
  if (isBare && readRecord(stack)?.converging && runningEngine()?.verb === "up")
    await awaitUnfinishedChange(stack, console.error);
}
