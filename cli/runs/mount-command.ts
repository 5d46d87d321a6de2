// What `up` and `next` share.
import { owesCopies, refreshCopies } from "../../adapters/backup/node-copies";
import { acceptBackupRetention } from "../../adapters/backup/retention";
import { awaitUnfinishedChange } from "../../adapters/cluster/settle";
import { publishContext } from "../../adapters/kube/credentials";
import { passphraseEnvironment } from "../../adapters/engine/passphrase";
import { hasState } from "../../adapters/engine/state";
import { readRecord } from "../../adapters/stack/identity-record";
import { refuseHalfRestored } from "../../adapters/stack/restoring";
import type { Stack } from "../../adapters/stack";
import { refuseProdExample } from "../../components/base/preflight";
import type { Invocation } from "../command";
import { warn } from "../invocation";
import type { PhaseOutcome } from "./changes";
import { planText } from "./plan-text";
import { planFor, situationOf, type Situation, type StackPlan } from "./survey";
import { setUpToMount } from "./tools";

/** The quick refusals come first, since set-up can take a while. */
export async function prepareToMount(stack: Stack): Promise<Situation> {
  refuseProdExample(stack);
  passphraseEnvironment(stack, !hasState(stack));
  refuseHalfRestored(stack);
  await setUpToMount(stack);
  await awaitUnfinishedChange(stack, console.error);
  return situationOf(stack);
}

export async function showPlan(stack: Stack, situation: Situation): Promise<StackPlan> {
  const plan = await planFor(stack, situation);
  plan.warnings.forEach(warn);
  console.error(`${planText(stack, plan)}\n`);
  return plan;
}

async function portalUrl(stack: Stack, phases: readonly PhaseOutcome[]): Promise<string | undefined> {
  if (!phases.some(({ name }) => name === "portal")) return undefined;
  const { accessList } = await import("../../adapters/kube/access");
  const isPortal = (id: string): boolean => id === "portal-ui";
  const endpoints = await accessList(stack, { tunnel: isPortal }).catch(() => []);
  return endpoints.find(({ id }) => isPortal(id))?.url ?? undefined;
}

export async function followWithCopies(stack: Stack, hasChanged: boolean): Promise<void> {
  await acceptBackupRetention(stack);
  if (hasChanged || owesCopies(stack)) (await refreshCopies(stack)).forEach(warn);
}

export async function reportMount(
  invocation: Invocation,
  stack: Stack,
  phases: readonly PhaseOutcome[],
): Promise<void> {
  const changed = phases.filter(({ action }) => action !== "none").map(({ name }) => name);
  await followWithCopies(stack, changed.length > 0);
  const notice = readRecord(stack)?.fingerprint && (await publishContext(stack));
  if (notice) warn(notice);
  const portal = await portalUrl(stack, phases);
  invocation.report({ stack: stack.name, phases, portal }, () =>
    [
      changed.length
        ? `${stack.name}: ${changed.join(", ")} done in ${Math.round(process.uptime())} s.`
        : `${stack.name}: nothing to do.`,
      ...(portal ? [`Portal: ${portal}`] : []),
      ...(portal?.includes("//127.0.0.1:") ? [`To forward what it links to: nestor access -s ${stack.name}`] : []),
    ].join("\n"),
  );
}
