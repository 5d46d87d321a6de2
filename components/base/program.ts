import * as pulumi from "@pulumi/pulumi";
import { exportedKubeconfigNotice } from "../../adapters/kube/credentials";
import { keepForRunner, runOfCli } from "../../adapters/engine/run-folder";
import { readState } from "../../adapters/engine/state";
import { runningBackend } from "../../adapters/stack/backend";
import { targetedPhases } from "../../adapters/engine/running-engine";
import { clusterIsVerified } from "../../adapters/kube/guard";
import { readRecord, updateRecord } from "../../adapters/stack/identity-record";
import { benchHasVanished } from "../../adapters/cluster/bench";
import { checkMirror } from "../../adapters/cluster/mirror-check";
import { openStack, type Stack } from "../../adapters/stack";
import { standInWarning } from "../../adapters/toolchain/stand-ins";
import { recordSources } from "../../adapters/upstream/sources/trust";
import { isDisposable, refuseUnlessDisposable } from "../../model/topology/destruction";
import { phaseOfUrn, recordedPhases, type RecordedPhase } from "../../model/engine/state";
import { awaitsSchema } from "../../model/upstream/new-schemas";
import { isStoredObject, storedKey } from "../../model/engine/owners";
import { keyOf, refOf } from "../../model/phase/kube-object";
import { namesOfPhase } from "../../model/topology/addons";
import { ownObjects } from "../../model/phase/plan-contents";
import { NestorError } from "../../model/common/errors";
import { awaitedBy, dependentsOf } from "../../model/topology/graph";
import type { PhaseDefinition } from "../../model/phase";
import { registerOwn } from "../../model/phase/registry";
import { needsOf } from "../../model/phase/sequence";
import * as preflight from "./preflight";
import { planCrds } from "./crds";
import { refuseLostData, refuseShrinkingVolumes } from "./data-guard";
import { recordBareRun, refreshAfterBareRun } from "./bare-run";
import { withPodSecurity } from "./pod-security";
import { Precheck } from "./precheck";
import { fittedPhases, planImpact } from "./impact";
import { stackOutputs, type StackOutputs } from "./outputs";
import { Phase, type DeclaredPhase, type PhaseSite } from "./phase";
import { clusterProvider, verifiedKubeconfig } from "./provider";
import { resolvePhases, type ResolvedPhase } from "./resolve";
import { Reviewer } from "./review";
import { confinedTo, scopeOf, withLiveObjects, type RunScope } from "./scope";
import { keptSecrets, secretSeed, withRotatedPasswords } from "./secrets";
import { stopping } from "./stop";
import { StoredPhase } from "./stored-phase";

/** With this hook in state, `pulumi destroy` stops before it plans. State keeps only its name, so it is always there. */
function deleteGuardOf(stack: Stack): pulumi.ResourceHook | undefined {
  const refuse = ({ urn }: pulumi.ResourceHookArgs): Promise<void> =>
    stopping(async () => refuseUnlessDisposable(stack.topology, `removing the phase ${phaseOfUrn(urn)}`));
  const hook = new pulumi.ResourceHook("needs-a-disposable-bench", refuse, { onDryRun: true });
  return isDisposable(stack.topology) ? undefined : hook;
}

async function runPreflight(
  stack: Stack,
  recorded: RecordedPhase[],
  phases: readonly ResolvedPhase[],
  clusterAnswers: () => Promise<boolean>,
): Promise<void> {
  preflight.refuseLostPhases(stack, recorded, phases);
  if (!pulumi.runtime.isDryRun()) {
    preflight.refuseUnmountable(stack, phases);
    preflight.refuseObstacles(phases);
    if (await benchHasVanished(stack)) {
      throw new NestorError(`Every machine of ${stack.name} is gone. \`nestor up -s ${stack.name}\` mounts it anew.`);
    }
  }
  const notice = exportedKubeconfigNotice(stack);
  // Our own command line has said it already.
  if (notice && !process.env.NESTOR_CLI_PID) void pulumi.log.warn(notice);
  const standIns = stack.topology.kind === "prod" && standInWarning(stack.root);
  if (standIns) void pulumi.log.warn(standIns);
  await preflight.refuseUnsafeMembership(stack, await clusterAnswers());
  preflight.refuseUnfitNewPhases(stack, recorded, phases);
  const unchecked = !pulumi.runtime.isDryRun() && (await checkMirror(stack));
  if (unchecked) void pulumi.log.warn(unchecked);
}

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

/** A plain promise, since an Output would put the edge in state, and a rollback would follow it. */
function whenRegistered({ urn }: pulumi.Resource): Promise<unknown> {
  return new Promise((resolve) => urn.apply(resolve));
}

const whenReady = ({ readyMarker }: DeclaredPhase): Promise<unknown> => whenRegistered(readyMarker);

function declarePhases(
  stack: Stack,
  { stored, dormant, waiting, wantedCrds }: RunScope,
  resolved: readonly ResolvedPhase[],
  precheck: Precheck,
  reviewer: Reviewer,
): StackOutputs {
  const phases = new Map<string, DeclaredPhase>();
  const formerUrns = new Map(
    stored.filter((it) => it.formerUrn && isStoredObject(it)).map((it) => [storedKey(it), it.formerUrn]),
  );
  const declared = (name: string): DeclaredPhase => {
    const phase = phases.get(name);
    if (!phase) throw new NestorError(`Objects and secrets need the phase ${name} to be mounted first.`);
    return phase;
  };
  const kubeconfig = once(() => verifiedKubeconfig(stack, declared("bootstrap"), precheck));
  reviewer.readsAfter(kubeconfig);
  const deleteGuard = deleteGuardOf(stack);
  const afterBootstrap = (): pulumi.CustomResourceOptions => {
    const parent = declared("bootstrap");
    return { parent, dependsOn: [parent.readyMarker, site.provider()], protect: deleteGuard !== undefined };
  };
  const objects = resolved.flatMap(({ plan }) => ownObjects(plan));
  const seed = once(() => secretSeed(stack.name, site.stackId, afterBootstrap()));
  const kept = once(() => keptSecrets(stack, site.stackId, afterBootstrap()));
  // These belong to `bootstrap` whatever the layers, so that adding a layer changes no other phase.
  const shared = (): pulumi.Resource[] => [site.provider(), seed(), ...[...kept().values()].flatMap((it) => it ?? [])];
  const hasProvider = stored.some(({ type }) => type === "pulumi:providers:kubernetes");
  const site: PhaseSite = {
    stack,
    stackId: readRecord(stack)?.id ?? "",
    stored,
    deleteGuard,
    reviewer,
    wantedCrds,
    waiting,
    formerUrnOf: (object) => formerUrns.get(keyOf(refOf(object))),
    awaitsSchema: awaitsSchema(
      stored,
      objects,
      precheck.crds.flatMap(({ after, hasDrifted }) => (hasDrifted ? after.metadata.name : [])),
    ),
    provider: once(() => clusterProvider(stack, declared("bootstrap"), kubeconfig())),
    seed: () => seed().stdout,
    kept: once(() => new Map([...kept()].map(([name, command]) => [name, command?.stdout ?? pulumi.output("")]))),
    // For a resource outside `--target`, the engine copies all that it depends on in state and is not registered yet.
    // It would then take the provider, or the seed, for a duplicate. So those are registered first.
    async beforeEntry(needs) {
      if (hasProvider && phases.has("bootstrap")) await Promise.all(shared().map(whenRegistered));
      return needs.map(({ readyMarker }) => readyMarker);
    },
    clear: (phase, component) =>
      stopping(async () => {
        const awaited = awaitedBy(phase.name, stack.topology.hardening).flatMap((name) => phases.get(name) ?? []);
        await Promise.all(awaited.map(whenReady));
        return precheck.clear(phase, component);
      }),
    othersThan(name) {
      // A phase that only awaits this one would deadlock it just as one that needs it.
      const needs = Object.fromEntries(
        resolved.map((phase) => [phase.name, [...phase.needs, ...awaitedBy(phase.name, stack.topology.hardening)]]),
      );
      const waitLast = resolved.filter(({ plan }) =>
        plan.steps.some((step) => step.kind === "tasks" && step.tasks.some(({ last }) => last)),
      );
      const later = [name, ...waitLast.map((phase) => phase.name)].flatMap((one) => [one, ...dependentsOf(one, needs)]);
      const others = resolved.flatMap((phase) => (later.includes(phase.name) ? [] : (phases.get(phase.name) ?? [])));
      return Promise.all(others.map(whenReady));
    },
  };
  // A targeted run creates every provider all the same, and ours can't come before `bootstrap`.
  const machinesAlone =
    !hasProvider && (!resolved.some(({ name }) => name === "bootstrap") || targetedPhases().join() === "machines");
  const undeclared = new Set([...resolved, ...dormant]);
  const declare = (name: string): DeclaredPhase[] => {
    // An add-on that the run leaves out still has its former name.
    const names = namesOfPhase(stack.topology, name);
    const phase = [...undeclared].find((one) => names.includes(one.name));
    if (!phase) {
      const known = names.flatMap((one) => phases.get(one) ?? []);
      // One that runs as another tool left it has no resource yet, and what it needs stands for it.
      return known.length > 0 ? known : (needsOf(stack.topology)[name] ?? []).flatMap(declare);
    }
    undeclared.delete(phase);
    const needs = [...new Set(phase.needs.flatMap(declare))];
    const component = "plan" in phase ? new Phase(phase, site, needs) : new StoredPhase(phase, site, needs);
    for (const obstacle of "plan" in phase ? preflight.obstaclesTo(phase) : [])
      void pulumi.log.warn(obstacle, component);
    phases.set(phase.name, component);
    return [component];
  };
  const applied = resolved.filter(({ name }) => !machinesAlone || name === "machines");
  for (const { name } of [...applied, ...dormant]) declare(name);
  if (machinesAlone) return stackOutputs(stack, stored, [...phases.values()], pulumi.secret(""));
  shared();
  return stackOutputs(stack, stored, [...phases.values()], kubeconfig());
}

export function runProgram(own: readonly PhaseDefinition[]): Promise<StackOutputs> {
  return stopping(async () => {
    registerOwn(own);
    const stack = runOfCli()?.stack ?? openStack(pulumi.getStack());
    await preflight.syncAndGuard(stack, pulumi.runtime.isDryRun());
    const { resources = [] } = readState(stack, runningBackend(stack.root));
    preflight.refuseStateWithoutRecord(stack, recordedPhases(resources));
    const precheck = new Precheck(stack);
    const answers = once(async () => clusterIsVerified(await precheck.verify()));
    const scope = await scopeOf(stack, resources, await resolvePhases(stack), answers);
    const { stored, exposed, active } = scope;
    precheck.stored = stored;
    refuseLostData(stack, exposed, fittedPhases(stack, active));
    await runPreflight(stack, recordedPhases(exposed), active, answers);
    for (const text of preflight.unguardedEndpoints(stack, scope)) void pulumi.log.warn(text);
    const clusterAnswers = await answers();
    const secured = await withPodSecurity(stack, stored, active, clusterAnswers);
    const declared = await withRotatedPasswords(stack, stored, secured, clusterAnswers);
    const phases = fittedPhases(stack, declared);
    await planImpact(stack, exposed, declared, clusterAnswers);
    precheck.crds = await planCrds(stack, exposed, phases, clusterAnswers);
    // A revert leaves claims as they are, whatever the file says.
    if (clusterAnswers && !stack.scope?.revertTo)
      await refuseShrinkingVolumes(
        stack,
        phases.map(({ name }) => name),
      );
    const live = clusterAnswers ? await withLiveObjects(stack, scope) : scope;
    const reviewer = new Reviewer(stack, exposed, phases, async () => clusterIsVerified(await precheck.verify()));
    await reviewer.prepare(clusterAnswers);
    if (!pulumi.runtime.isDryRun() && !readRecord(stack)) await updateRecord(stack);
    if (!pulumi.runtime.isDryRun()) await recordSources(stack);
    if (!pulumi.runtime.isDryRun()) keepForRunner(stack);
    let isDone = false;
    if (!pulumi.runtime.isDryRun() && !runOfCli()) await recordBareRun(stack, stored, () => isDone);
    const targets = runOfCli() && !stack.scope?.only ? targetedPhases() : [];
    const ofPass = targets.length > 0 ? confinedTo(targets, resources, live) : live;
    const applied = phases.filter(({ name }) => ofPass.active.some((phase) => phase.name === name));
    const outputs = declarePhases(stack, ofPass, applied, precheck, reviewer);
    // It is known once every phase is ready.
    outputs.nodes.apply(() => (isDone = true));
    if (!pulumi.runtime.isDryRun() && !runOfCli()) outputs.nodes.apply(() => refreshAfterBareRun(stack));
    return outputs;
  });
}
