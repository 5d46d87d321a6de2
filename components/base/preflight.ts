// What must hold before the program declares its first resource. Being here, it holds under bare `pulumi` too.
// The program's first steps, before it reads state.
import { placeOf } from "../../adapters/backup/repository";
import { refuseFewerBackups } from "../../adapters/backup/retention";
import { refuseUnfitSettings } from "../../adapters/cluster/settings";
import { clusterOf } from "../../adapters/kube/credentials";
import { exportedPassphrase, refuseMisreadPassphrase } from "../../adapters/engine/passphrase";
import { readRecord, recordPath } from "../../adapters/stack/identity-record";
import { isProdExample, makeRecordsPrivate, type Stack } from "../../adapters/stack";
import { isDisposable, refuseUnlessDisposable } from "../../model/topology/destruction";
import type { RecordedPhase } from "../../model/engine/state";
import { NestorError, Refusal } from "../../model/common/errors";
import { refuseUnsafeChange, type LiveVersions } from "../../model/cluster/refusals";
import { readTakeOver } from "../../adapters/stack/take-over";
import { endpointsOf } from "../../model/contract";
import { isStoredObject, storedKey } from "../../model/engine/owners";
import { keyOf } from "../../model/phase/kube-object";
import type { RunScope } from "./scope";
import {
  exposureObstacle,
  ownPortObstacles,
  reportedAddresses,
  type PortHolder,
} from "../../model/contract/public-ports";
import { ownObjects } from "../../model/phase/plan-contents";
import { phaseNamed, phaseNames } from "../../model/phase/registry";
import { PERMANENT } from "../../model/topology/graph";
import { refuseOutgrown } from "../../model/topology/support";
import type { ResolvedPhase } from "./resolve";
import type { LiveNode } from "../../model/phase/live-objects";
import { benchHasVanished } from "../../adapters/cluster/bench";
import { awaitUnfinishedChange } from "../../adapters/cluster/settle";
import { runningEngine } from "../../adapters/engine/running-engine";
import { refuseWhileLeased } from "../../adapters/engine/locks";
import { hasLostState, refuseLostState } from "../../adapters/engine/lost-state";
import { sweepProviders } from "../../adapters/engine/provider-files";
import { runOfCli } from "../../adapters/engine/run-folder";
import { receiveStack } from "../../adapters/engine/shared-stack";
import { hasState } from "../../adapters/engine/state";
import { backendOf, runningBackend } from "../../adapters/stack/backend";
import { refuseHalfRestored } from "../../adapters/stack/restoring";

export function refuseProdExample(stack: Stack): void {
  if (!isProdExample(stack)) return;
  const { name } = stack;
  throw new Refusal(
    `${name} is an example of kind prod, and its addresses are not yours. Copy it first: ` +
      `\`cp topologies/${name}.example.yaml topologies/${name}.yaml\`, then edit the copy.`,
  );
}

export function refuseStateWithoutRecord(stack: Stack, recorded: readonly RecordedPhase[]): void {
  const stateId = recorded[0]?.stackId;
  const recordId = readRecord(stack)?.id;
  if (stateId === undefined || stateId === recordId) return;
  throw new Refusal(
    `the state of ${stack.name} has no identity record to go with it: expected the id ${stateId} in ` +
      `${recordPath(stack)}, found ${recordId ?? "no file"}. Restore it, or run \`nestor stack recover -s ${stack.name}\` ` +
      `or, with no backup or copy, \`nestor stack adopt -s ${stack.name}\`.`,
  );
}

export function refuseLostPhases(
  stack: Stack,
  recorded: readonly RecordedPhase[],
  phases: readonly ResolvedPhase[],
): void {
  const lost = recorded.filter(
    ({ name }) => !phases.some((phase) => phase.name === name) && !phaseNamed(name)?.holdsNoData,
  );
  if (lost.length === 0) return;
  const names = lost.map(({ name }) => name).join(", ");
  const addon = lost.find(({ name }) => !phaseNames().includes(name));
  const rename = addon ? ` If ${addon.name} has a new name, give that add-on \`formerly: ${addon.name}\`.` : "";
  const permanent = lost.find(({ name }) => Object.hasOwn(PERMANENT, name));
  const remedy = permanent
    ? `Put back the setting that mounts ${permanent.name}, which can't be retired.`
    : `To take it off and keep its data, add \`retire: [${names}]\`.${rename}`;
  refuseUnlessDisposable(stack.topology, `taking ${names} out of the topology`, remedy);
  if (lost.some(({ isProtected }) => isProtected)) {
    throw new Refusal(
      `${names} was mounted before the bench became disposable, and is still protected. ` +
        "Put it back in the topology, run `nestor up` once, then take it out.",
    );
  }
}

/** What is mounted or taken over stays, whatever Kubernetes it runs on. */
export function refuseUnfitNewPhases(
  stack: Stack,
  recorded: readonly RecordedPhase[],
  phases: readonly ResolvedPhase[],
): void {
  const present = [...recorded.map(({ name }) => name), ...readTakeOver(stack).phases];
  refuseOutgrown(
    stack.topology,
    phases.map(({ name }) => name).filter((name) => !present.includes(name)),
  );
}

/** Why `up` can't mount this phase at all. A preview shows these as warnings. */
export function obstaclesTo({ missingSources, unrendered }: ResolvedPhase): string[] {
  if (unrendered) return [unrendered];
  return missingSources.length
    ? [
        `could not expand ${missingSources.join(", ")}: not in the cache, and not downloadable. Go online, or see \`nestor artifact bundle\`.`,
      ]
    : [];
}

export function refuseUnmountable(stack: Stack, phases: readonly ResolvedPhase[]): void {
  refuseProdExample(stack);
  if (stack.topology.kind === "prod" && exportedPassphrase() === "") {
    throw new Refusal(
      `the state of the prod stack ${stack.name} will hold admin credentials, and its passphrase is empty. ` +
        `Export one: with \`nestor up\`, an empty stack takes it. \`nestor stack passphrase\` changes it on any other.`,
    );
  }
  // A restore, which calls this too, brings back what such a chart looks up.
  refuseObstacles(phases.filter(({ unrendered }) => !unrendered));
}

export function refuseObstacles(phases: readonly ResolvedPhase[]): void {
  const obstacles = phases.flatMap((phase) => obstaclesTo(phase).map((obstacle) => `\n  ${phase.name}: ${obstacle}`));
  if (obstacles.length) throw new NestorError(`Nothing was changed, because:${obstacles.join("")}`);
}

async function liveVersionsOf(stack: Stack): Promise<LiveVersions> {
  const kubectl = await clusterOf(stack);
  const [nodes, version] = await Promise.all([kubectl.list<LiveNode>("nodes"), kubectl.raw("/version")]);
  return {
    nodes: nodes.map(({ metadata, status }) => ({
      name: metadata.name,
      kubeletVersion: status?.nodeInfo?.kubeletVersion ?? "",
    })),
    controlPlane: (JSON.parse(version) as { gitVersion: string }).gitVersion,
  };
}

export async function refuseUnsafeMembership(stack: Stack, clusterAnswers: boolean): Promise<void> {
  await refuseUnfitSettings(stack, clusterAnswers);
  const record = readRecord(stack);
  if (!record) return;
  refuseUnsafeChange(stack.topology, record, clusterAnswers ? await liveVersionsOf(stack) : undefined);
}

/** The ports of a pod network that is not nestor's answer on every address. Before the first mount, the hosts have yet to say which is theirs. */
async function portHolders(stack: Stack, clusterAnswers: boolean, warn: (text: string) => void): Promise<PortHolder[]> {
  const { adopted, hosts } = readRecord(stack) ?? {};
  const { foreignNetworkOf } = await import("../../adapters/cluster/observe");
  const isForeign = adopted && (!clusterAnswers || (await foreignNetworkOf(stack, await clusterOf(stack))));
  const survey = isForeign ? await (await import("../../adapters/hosts/survey")).surveyHosts(stack) : undefined;
  const { hosts: surveyed = [], unreachable = [] } = survey ?? {};
  const silent = unreachable.map(({ node }) => node);
  if (silent.length > 0 && !stack.topology.allowFrom && stack.topology.exposition !== "none") {
    warn(
      `whether node ports answer on a public address of ${silent.join(", ")} is ` +
        "unconfirmed, since SSH gets no answer there. If they do, set exposition.allow_from.",
    );
  }
  const live = silent.length > 0 && clusterAnswers ? await (await clusterOf(stack)).list<LiveNode>("nodes") : [];
  return stack.topology.nodes.flatMap((declared) => {
    const { name: node, privateAddress } = declared;
    const address = hosts?.[node]?.address ?? privateAddress;
    const others = silent.includes(node)
      ? reportedAddresses(declared, live)
      : surveyed.find((host) => host.node === node)?.network.addresses.map((own) => own.address);
    return address ? { node, address, others } : [];
  });
}

export async function refusePublicPorts(
  stack: Stack,
  phases: readonly ResolvedPhase[],
  clusterAnswers: boolean,
  warn: (text: string) => void,
): Promise<void> {
  const { topology } = stack;
  if (topology.kind !== "prod") return;
  const holders = await portHolders(stack, clusterAnswers, warn);
  const obstacles = [
    ...holders.flatMap((holder) =>
      [exposureObstacle(topology, holder) ?? []].flat().map((it) => `${holder.node}: ${it}`),
    ),
    ...phases.flatMap(({ name, plan }) =>
      ownPortObstacles(topology, holders, ownObjects(plan)).map((it) => `${name}: ${it}`),
    ),
  ];
  if (obstacles.length > 0) throw new Refusal(`nothing was changed, because:\n  ${obstacles.join("\n  ")}`);
}

/** The guarded endpoints of the phases that run, and that this run leaves as they were before they had a proxy. */
export function unguardedEndpoints(stack: Stack, { stored, active, dormant }: RunScope): string[] {
  if (stack.topology.kind !== "prod") return [];
  const resting = dormant.flatMap(({ name, standing }) => (standing.state === "retired" ? [] : name));
  const left = [...resting, ...readTakeOver(stack).phases].filter((name) => !active.some((it) => it.name === name));
  if (left.length === 0) return [];
  const mounted = new Set(stored.filter(isStoredObject).map(storedKey));
  return endpointsOf(stack.topology)
    .filter(({ declared, phase }) => declared && left.includes(phase))
    .filter(
      ({ namespace, guard }) => guard && !mounted.has(keyOf({ resource: "daemonset.apps", namespace, name: guard })),
    )
    .map(
      ({ id, phase }) =>
        `${id} has neither its password nor exposition.allow_from until the phase ${phase} is applied.`,
    );
}

/** Pulumi reads no topology, and would start a second state of the stack. */
function refuseOtherBackend(stack: Stack): void {
  const [wanted, running] = [backendOf(stack), runningBackend(stack.root)];
  if (wanted.name === running.name) return;
  throw new Refusal(
    `the state of ${stack.name} is in ${wanted.name}, and Pulumi uses ${running.name}. ` +
      `Run \`export PULUMI_BACKEND_URL='${wanted.name}'\`.`,
  );
}

export async function syncAndGuard(stack: Stack, isPreview: boolean): Promise<void> {
  const isBare = !runOfCli();
  if (isBare) refuseOtherBackend(stack);
  if (isBare && !hasState(stack)) refuseMisreadPassphrase(stack);
  // A half-mounted phase has no ready marker to refuse for it.
  if (isBare && !isDisposable(stack.topology) && runningEngine()?.verb === "destroy")
    refuseUnlessDisposable(stack.topology, `destroying phases of ${stack.name}`);
  sweepProviders(stack);
  if (!isPreview) makeRecordsPrivate(stack.root);
  if (!isPreview) refuseWhileLeased(stack);
  // Again under the lock: another clone's run may have ended since our command line looked.
  if (isBare || !isPreview) await receiveStack(stack);
  refuseHalfRestored(stack);
  refuseFewerBackups(stack);
  // Before the first step, so that missing keys do not show only in the schedule's phase.
  if (stack.topology.backups?.schedule && !isProdExample(stack)) placeOf(stack, "node");
  if (hasLostState(stack) && !(await benchHasVanished(stack))) refuseLostState(stack);
  if (isBare && readRecord(stack)?.converging && runningEngine()?.verb === "up")
    await awaitUnfinishedChange(stack, console.error);
}
