import fs from "node:fs";
import { bindCandidate, examine, type Candidate } from "../../adapters/cluster/adoption";
import { clusterOf, credentialsPath, publishContext } from "../../adapters/kube/credentials";
import { commandToRecoverState, hasLostState, refuseLostState } from "../../adapters/engine/lost-state";
import { hasProviderRoute } from "../../adapters/engine/provider-files";
import { readState } from "../../adapters/engine/state";
import { surveyHosts } from "../../adapters/hosts/survey";
import { bindHosts, refuseForeignHosts } from "../../adapters/hosts/register";
import {
  readRecord,
  recordPath,
  refuseChangedDriver,
  requireRecord,
  updateRecord,
} from "../../adapters/stack/identity-record";
import { credentialsIn } from "../../adapters/stack/kubeconfig/read";
import { findLeftovers } from "../../adapters/kube/legacy-exposure";
import { handOver, unowned } from "../../adapters/kube/perimeter/survey";
import { handOverFields, surveyTakeOver } from "../../adapters/kube/take-over";
import { shareFiles } from "../../adapters/stack/shared-files";
import { readTakeOver, writeTakeOver } from "../../adapters/stack/take-over";
import type { Stack } from "../../adapters/stack";
import { obstaclesTo, refuseProdExample, refuseStateWithoutRecord } from "../../components/base/preflight";
import { resolvePhases, type ResolvedPhase } from "../../components/base/resolve";
import { recordedFingerprint, recordedPhases } from "../../model/engine/state";
import { describeKept } from "../../model/cluster/take-over";
import { NestorError, Refusal, UsageError } from "../../model/common/errors";
import { isOfNamesake, markerOf, recoveryHint } from "../../model/hosts/identity";
import { footprintToClaim } from "../../model/engine/object-changes";
import { describeRef } from "../../model/phase/kube-object";
import { ownObjects } from "../../model/phase/plan-contents";
import { suggest } from "../../model/common/suggestion";
import { columns } from "../text";
import type { CommandRunner, Invocation } from "../command";
import { warn } from "../invocation";
import { setUpToPreview } from "../runs/tools";

function describe({ fingerprint, server, members, hosts }: Candidate): string {
  const rows = hosts.map(({ node, address, marker }) => [
    node,
    address,
    members.find(({ name }) => name === node)?.version ?? "not a member",
    marker || "none",
  ]);
  return `cluster      ${server}\nfingerprint  ${fingerprint}\n\n${columns(["node", "address", "kubelet", "marker"], rows)}\n`;
}

/** A list of phases may be given more than once. */
function takeOverOf({ options }: Invocation): string | undefined {
  return (options.takeOver as string[] | undefined)?.join();
}

async function phasesToTakeOver(stack: Stack, list: unknown): Promise<ResolvedPhase[]> {
  if (typeof list !== "string") return [];
  const phases = await resolvePhases(stack);
  if (list === "all") return phases;
  return list.split(",").map((name) => {
    const phase = phases.find((candidate) => candidate.name === name.trim());
    if (phase) return phase;
    throw new UsageError(
      `${stack.name} has no phase ${name}. ${suggest(
        name,
        phases.map((known) => known.name),
      )}`,
    );
  });
}

/** Leftovers are listed this once, so that nothing made after the adoption can pass for one. */
async function recordFirstAdoption(stack: Stack): Promise<void> {
  const leftovers = await findLeftovers(await clusterOf(stack));
  // A stack that has lost both its record and its state may still show that it was mounted.
  const mounted = hasProviderRoute(stack);
  await updateRecord(stack, (record) => ({ ...record, leftovers, mounted }));
  for (const leftover of leftovers) console.log(`leftover that \`up\` offers to remove: ${describeRef(leftover)}`);
}

/** A new state would give the cluster new passwords. */
function refuseNamesake(stack: Stack, { hosts }: Candidate): void {
  const own = readRecord(stack);
  if (!hosts.some(({ marker }) => isOfNamesake(marker, stack.name) && marker !== (own && markerOf(own)))) return;
  throw new Refusal(
    `nestor has mounted this cluster as ${stack.name} already. ${recoveryHint(stack.name)} ` +
      "If there is nothing to recover, add `--take-over all`, which keeps the live passwords.",
  );
}

async function bind(invocation: Invocation, stack: Stack): Promise<void> {
  const { resources = [] } = readState(stack);
  const recorded = recordedPhases(resources);
  const before = readRecord(stack);
  if (before) {
    refuseChangedDriver(stack, before);
    refuseStateWithoutRecord(stack, recorded);
  }
  // A lost record comes back under the id that state has, which is also how a bench's machines are found.
  const lostId = before ? undefined : recorded[0]?.stackId;
  if (lostId) await updateRecord(stack, (record) => ({ ...record, id: lostId }));
  let candidate: Candidate;
  try {
    candidate = await examine(stack, before?.fingerprint ?? recordedFingerprint(resources));
    if (!before?.fingerprint && !lostId && takeOverOf(invocation) !== "all") refuseNamesake(stack, candidate);
    console.log(describe(candidate));
    await invocation.confirm(`Bind the ${stack.topology.kind} stack ${stack.name} to this cluster and these hosts?`);
  } catch (error) {
    if (lostId) fs.rmSync(recordPath(stack));
    throw error;
  }
  await bindCandidate(stack, candidate);
  if (!before?.fingerprint && !lostId) await recordFirstAdoption(stack);
}

/** For hosts that were reinstalled, or given other addresses, before the stack had a cluster. */
async function rebindBareHosts(invocation: Invocation, stack: Stack): Promise<void> {
  const record = requireRecord(stack);
  refuseChangedDriver(stack, record);
  const { hosts } = await surveyHosts(stack, { pinned: false });
  refuseForeignHosts(stack, record, hosts);
  console.log(
    columns(
      ["node", "address", "marker"],
      hosts.map(({ node, address, marker }) => [node, address, marker || "none"]),
    ),
  );
  await invocation.confirm(`${stack.name} has no cluster yet. Bind it to these hosts?`);
  await bindHosts(stack, hosts);
}

function hasOnlyHosts(stack: Stack): boolean {
  const record = readRecord(stack);
  const hasHosts = Object.keys(record?.hosts ?? {}).length > 0;
  return hasHosts && !record?.fingerprint && credentialsIn([credentialsPath(stack)]).length === 0;
}

async function takeOver(invocation: Invocation, stack: Stack, phase: ResolvedPhase): Promise<void> {
  const { name, plan, missingSources } = phase;
  if (missingSources.length > 0) throw new NestorError(`${name} was not handed over: it ${obstaclesTo(phase).join()}`);
  const [kubectl, objects, earlier] = [await clusterOf(stack), ownObjects(plan), readTakeOver(stack)];
  const refs = await unowned(kubectl, name, footprintToClaim(readState(stack).resources ?? [], name, plan));
  const found = await surveyTakeOver(kubectl, name, objects, earlier);
  if (refs.length === 0 && found === earlier) return console.log(`${name} has nothing to take over.`);
  const kept = found.kept.filter((one) => !earlier.kept.includes(one));
  for (const line of [...refs.map(describeRef), ...kept.map(describeKept)]) console.log(`${name}: ${line}`);
  await invocation.confirm(`Hand what exists of ${name} over to that phase? Nothing restarts before the next \`up\`.`);
  // The labels come last: they are what lets `up` in.
  writeTakeOver(stack, found);
  await shareFiles(stack);
  await handOverFields(kubectl, objects);
  await handOver(kubectl, name, refs);
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  refuseProdExample(stack);
  if (hasOnlyHosts(stack)) return rebindBareHosts(invocation, stack);
  // Taking every phase over keeps the live passwords. A copy of state is better, since it has the seed.
  const takesAll = takeOverOf(invocation) === "all";
  if (!takesAll || commandToRecoverState(stack)) refuseLostState(stack);
  await setUpToPreview(stack);
  const phases = await phasesToTakeOver(stack, takeOverOf(invocation));
  await bind(invocation, stack);
  for (const phase of phases) await takeOver(invocation, stack, phase);
  if (takesAll && hasLostState(stack)) await updateRecord(stack, (record) => ({ ...record, mounted: false }));
  const notice = await publishContext(stack);
  if (notice) warn(notice);
  console.log(`${stack.name} is bound. See what is left to do with \`nestor preview -s ${stack.name}\`.`);
};
