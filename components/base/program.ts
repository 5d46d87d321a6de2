import * as pulumi from "@pulumi/pulumi";
import { exportedKubeconfigNotice } from "../../adapters/kube/credentials";
import { keepForRunner, runOfCli } from "../../adapters/engine/run-folder";
import { readState } from "../../adapters/engine/state";
import { runningBackend } from "../../adapters/stack/backend";
import { targetedPhases } from "../../adapters/engine/targets";
import { clusterIsProved } from "../../adapters/kube/guard";
import { readRecord, updateRecord } from "../../adapters/stack/identity-record";
import { benchHasVanished } from "../../adapters/cluster/bench";
import { checkMirror } from "../../adapters/cluster/mirror-check";
import { openStack, type Stack } from "../../adapters/stack";
import { standInWarning } from "../../adapters/toolchain/stand-ins";
import { isDisposable, refuseUnlessDisposable } from "../../model/topology/destruction";
import { phaseOfUrn, recordedPhases, type RecordedPhase, type StateResource } from "../../model/engine/state";
import { awaitsSchema } from "../../model/upstream/new-schemas";
import { ownObjects } from "../../model/phase/plan-contents";
import { NestorError } from "../../model/common/errors";
import { awaitedBy } from "../../model/topology/graph";
import type { PhaseDefinition } from "../../model/phase";
import { registerOwn } from "../../model/phase/registry";
import * as admission from "./admission";
import { arrive } from "./arrival";
import { refuseLostData } from "./data-guard";
import { Precheck } from "./precheck";
import { fittedPhases, foresee, hasChanged } from "./foresight";
import { stackOutputs, type StackOutputs } from "./outputs";
import { Phase, type PhaseSite } from "./phase";
import { clusterProvider, provedKubeconfig } from "./provider";
import { resolvePhases, type ResolvedPhase } from "./resolve";
import { keptSecrets, secretSeed } from "./secrets";
import { stopping } from "./stop";
import { refuseShrinkingVolumes } from "./volumes";

/** With this hook in state, `pulumi destroy` stops before it plans. State keeps only its name, so it is always there. */
function deleteGuardOf(stack: Stack): pulumi.ResourceHook | undefined {
  const refuse = ({ urn }: pulumi.ResourceHookArgs): Promise<void> =>
    stopping(async () => refuseUnlessDisposable(stack.topology, `removing the phase ${phaseOfUrn(urn)}`));
  const hook = new pulumi.ResourceHook("needs-a-disposable-bench", refuse, { onDryRun: true });
  return isDisposable(stack.topology) ? undefined : hook;
}

async function admit(
  stack: Stack,
  recorded: RecordedPhase[],
  phases: ResolvedPhase[],
  precheck: Precheck,
): Promise<void> {
  admission.refuseStateWithoutRecord(stack, recorded);
  admission.refuseLostPhases(stack, recorded, phases);
  if (!pulumi.runtime.isDryRun()) {
    admission.refuseUnmountable(stack, phases);
    if (await benchHasVanished(stack)) {
      throw new NestorError(`Every machine of ${stack.name} is gone. \`nestor up -s ${stack.name}\` mounts it anew.`);
    }
  }
  const notice = exportedKubeconfigNotice(stack);
  // Our own command line has said it already.
  if (notice && !process.env.NESTOR_CLI_PID) void pulumi.log.warn(notice);
  const standIns = stack.topology.kind === "prod" && standInWarning(stack.root);
  if (standIns) void pulumi.log.warn(standIns);
  await admission.refuseUnsafeMembership(stack, clusterIsProved(await precheck.prove()));
  const unchecked = !pulumi.runtime.isDryRun() && (await checkMirror(stack));
  if (unchecked) void pulumi.log.warn(unchecked);
}

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

/** A plain promise, since an Output would put the edge in state, and a rollback would follow it. */
function whenSealed({ seal }: Phase): Promise<unknown> {
  return new Promise((resolve) => seal.urn.apply(resolve));
}

function declarePhases(
  stack: Stack,
  stored: readonly StateResource[],
  resolved: readonly ResolvedPhase[],
  precheck: Precheck,
): StackOutputs {
  const phases = new Map<string, Phase>();
  const declared = (name: string): Phase => {
    const phase = phases.get(name);
    if (!phase) throw new NestorError(`Objects and secrets need the phase ${name} to be mounted first.`);
    return phase;
  };
  const kubeconfig = once(() => provedKubeconfig(stack, declared("bootstrap"), precheck));
  const deleteGuard = deleteGuardOf(stack);
  const afterBootstrap = (): pulumi.CustomResourceOptions => {
    const parent = declared("bootstrap");
    return { parent, dependsOn: [parent.seal, site.provider()], protect: deleteGuard !== undefined };
  };
  const site: PhaseSite = {
    stack,
    stackId: readRecord(stack)?.id ?? "",
    stored,
    deleteGuard,
    awaitsSchema: awaitsSchema(
      stored,
      resolved.flatMap(({ plan }) => ownObjects(plan)),
    ),
    provider: once(() => clusterProvider(stack, declared("bootstrap"), kubeconfig())),
    seed: once(() => secretSeed(stack.name, site.stackId, afterBootstrap())),
    kept: once(() => keptSecrets(stack, site.stackId, afterBootstrap())),
    clear: (phase, component) =>
      stopping(async () => {
        await Promise.all(awaitedBy(phase.name, stack.topology.hardening).map(declared).map(whenSealed));
        return precheck.clear(phase, component);
      }),
  };
  // A targeted run creates every provider all the same, and ours can't come before `bootstrap`.
  const machinesAlone =
    !stored.some(({ type }) => type === "pulumi:providers:kubernetes") && targetedPhases().join() === "machines";
  for (const phase of resolved.filter(({ name }) => !machinesAlone || name === "machines")) {
    const component = new Phase(phase, site, phase.needs.map(declared));
    for (const obstacle of admission.obstaclesTo(phase)) void pulumi.log.warn(obstacle, component);
    phases.set(phase.name, component);
  }
  if (machinesAlone) return stackOutputs(stack, stored, [...phases.values()], pulumi.secret(""));
  // These belong to `bootstrap` whatever the layers, so that adding a layer changes no other phase.
  site.provider();
  site.seed();
  site.kept();
  return stackOutputs(stack, stored, [...phases.values()], kubeconfig());
}

export function runProgram(own: readonly PhaseDefinition[]): Promise<StackOutputs> {
  return stopping(async () => {
    registerOwn(own);
    const stack = runOfCli()?.stack ?? openStack(pulumi.getStack());
    await arrive(stack, pulumi.runtime.isDryRun());
    const { resources = [] } = readState(stack, runningBackend(stack.root));
    const recorded = recordedPhases(resources);
    const declared = await resolvePhases(stack);
    const phases = fittedPhases(stack, declared);
    const precheck = new Precheck(stack, recorded, (phase) => hasChanged(resources, phase));
    refuseLostData(stack, resources, phases);
    await admit(stack, recorded, phases, precheck);
    const clusterAnswers = clusterIsProved(await precheck.prove());
    await foresee(stack, resources, declared, clusterAnswers);
    if (clusterAnswers) await refuseShrinkingVolumes(stack);
    if (!pulumi.runtime.isDryRun() && !readRecord(stack)) await updateRecord(stack);
    if (!pulumi.runtime.isDryRun()) keepForRunner(stack);
    return declarePhases(stack, resources, phases, precheck);
  });
}
