// Splits the stack into the phases that this run applies, and those that it declares from state.
import * as pulumi from "@pulumi/pulumi";
import { runOfCli, tell } from "../../adapters/engine/run-folder";
import { engineRefreshes } from "../../adapters/engine/running-engine";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import { describeHold, liveHolds } from "../../adapters/stack/holds";
import { Refusal } from "../../model/common/errors";
import { suggest } from "../../model/common/suggestion";
import { crdNamed, recordedCrds } from "../../model/engine/crds";
import { storedObject } from "../../model/engine/object-changes";
import { isStoredObject, rehome, storedKey } from "../../model/engine/owners";
import { ENTRY } from "../../model/engine/runner-call";
import {
  outlivesRetirement,
  presentName,
  refuseLosingClaims,
  standingsOf,
  type Standing,
} from "../../model/engine/scope";
import { commandEnvironment, phaseOfUrn, recordedPhases, type StateResource } from "../../model/engine/state";
import { keyOf, PHASE_LABEL, refOf, type KubeObject } from "../../model/phase/kube-object";
import type { PhaseFootprint } from "../../model/phase/perimeter";
import { ownObjects } from "../../model/phase/plan-contents";
import { phaseNames } from "../../model/phase/registry";
import { namesOfPhase } from "../../model/topology/addons";
import { fieldAt, isCrd } from "../../model/upstream/objects";
import { announceDiff } from "./announce";
import { withRevert } from "./declarations";
import type { ResolvedPhase } from "./resolve";
import { keepingVersions } from "./upgrades";

/** A phase of state that is held, kept at its versions, left out or retired. */
export interface DormantPhase {
  readonly name: string;
  readonly needs: readonly string[];
  readonly standing: Standing;
  /** The resources that stay. The engine deletes its others. */
  readonly kept: readonly StateResource[];
}

export interface RunScope {
  /** State, with each resource under the phase that it has after this run. */
  readonly stored: readonly StateResource[];
  /** The part of it that the run may change, for the guards. */
  readonly exposed: readonly StateResource[];
  readonly active: readonly ResolvedPhase[];
  readonly dormant: readonly DormantPhase[];
  /** Objects of active phases that stay as they are until their next phase takes them. */
  readonly waiting: readonly StateResource[];
  /** The CRDs that any phase declares or keeps. */
  readonly wantedCrds: ReadonlySet<string>;
}

function warnOfUnknownNames({ topology }: Stack, recorded: readonly string[]): void {
  const known = [...phaseNames(), ...recorded.map((name) => presentName(topology, name))];
  for (const name of topology.retiredPhases?.filter((one) => !known.includes(one)) ?? [])
    void pulumi.log.warn(`retire names ${name}, which is not mounted. ${suggest(name, recorded)}`);
}

/** Names the charts that a run leaves to its next pass, in which `lookup` sees what their needs have made. */
function deferCharts({ scope }: Stack, phases: readonly ResolvedPhase[]): string[] {
  const early = phases.filter(({ isEarly }) => isEarly && runOfCli() && !scope?.only).map(({ name }) => name);
  const isPreview = pulumi.runtime.isDryRun();
  const message = "its chart looks objects up, so it is rendered again once its needs are mounted";
  for (const phase of early) tell({ kind: isPreview ? "effect" : "deferral", phase, message });
  return isPreview ? [] : early;
}

export async function scopeOf(
  stack: Stack,
  resources: readonly StateResource[],
  inFile: readonly ResolvedPhase[],
  clusterAnswers: () => Promise<boolean>,
): Promise<RunScope> {
  const { topology, scope } = stack;
  const wanted = await withRevert(stack, resources, inFile);
  const { phases, kept: keptVersions } = await keepingVersions(stack, resources, wanted, clusterAnswers);
  const facts = {
    topology,
    needs: Object.fromEntries(phases.map(({ name, needs }) => [name, needs])),
    recorded: recordedPhases(resources),
    holds: new Map(liveHolds(stack).map((hold) => [hold.phase, describeHold(hold)])),
    keptVersions,
  };
  const asked = standingsOf({ ...facts, scope });
  const deferred = deferCharts(
    stack,
    phases.filter(({ name }) => !asked.has(name)),
  );
  const standings = standingsOf({ ...facts, scope: { ...scope, skip: [...(scope?.skip ?? []), ...deferred] } });
  const owners = phases.map(({ name, plan }) => ({
    name,
    formerly: namesOfPhase(topology, name).slice(0, -1),
    objects: ownObjects(plan),
  }));
  const { stored, waiting } = rehome(resources, owners, standings);
  const isWaiting = (resource: StateResource): boolean => waiting.some(({ urn }) => urn === resource.urn);
  const recorded = recordedPhases(stored);
  warnOfUnknownNames(
    stack,
    recorded.map(({ name }) => name),
  );

  const dormant = recorded.flatMap(({ name, needs }): DormantPhase[] => {
    const standing = standings.get(name);
    if (!standing) return [];
    const own = stored.filter(({ urn }) => phaseOfUrn(urn) === name);
    if (standing.state !== "retired") return [{ name, needs, standing, kept: own }];
    refuseLosingClaims(name, own.filter(isStoredObject).map(storedObject));
    const kept = own.filter(
      (it) => !isStoredObject(it) || isWaiting(it) || it.retainOnDelete || outlivesRetirement(storedObject(it)),
    );
    return [{ name, needs, standing, kept }];
  });
  for (const [phase, { state, reason }] of asked) {
    const isShown =
      dormant.some(({ name }) => name === phase) || state === "kept" || (state === "skipped" && !scope?.only);
    if (isShown && !tell({ kind: "standing", phase, message: reason, standing: state }))
      void pulumi.log.info(`${phase} is ${reason}`);
  }
  const isActive = ({ urn }: StateResource): boolean => !standings.has(phaseOfUrn(urn) ?? "");
  return {
    stored,
    exposed: stored.filter((resource) => isActive(resource) && !isWaiting(resource)),
    active: phases.filter(({ name }) => !standings.has(name)),
    dormant,
    waiting: stored.filter((resource) => isActive(resource) && isWaiting(resource)),
    wantedCrds: new Set([
      ...owners.flatMap(({ objects }) => objects.filter(isCrd).map(({ metadata }) => metadata.name)),
      ...dormant.flatMap(({ kept }) => recordedCrds(kept).map(({ name }) => name)),
    ]),
  };
}

/**
 * For the pass that repairs the way to the API before a whole run. The engine refuses a targeted run that would delete
 * anything elsewhere, so all other phases are declared as state has them.
 */
export function confinedTo(targets: readonly string[], resources: readonly StateResource[], scope: RunScope): RunScope {
  const standing: Standing = { state: "skipped", reason: "left to the next pass" };
  const active = scope.active.filter(({ name }) => targets.includes(name));
  const dormant = recordedPhases(resources)
    .filter(({ name }) => !active.some((phase) => phase.name === name))
    .map(({ name, needs }) => ({
      name,
      needs,
      standing,
      kept: resources.filter(({ urn }) => phaseOfUrn(urn) === name),
    }));
  return { ...scope, stored: resources, active, dormant, waiting: [] };
}

/** A refresh forgets an object that was deleted by hand. Declaring it from state would then create it. */
async function vanished(stack: Stack, resources: readonly StateResource[]): Promise<Set<string>> {
  const objects = resources.filter(isStoredObject);
  if (objects.length === 0 || !engineRefreshes()) return new Set();
  const client = await clusterOf(stack);
  const kinds = [...new Set(objects.map((resource) => refOf(storedObject(resource)).resource))];
  const listed = await client.list(kinds, { selector: PHASE_LABEL, metadataOnly: true });
  const keys = new Set(listed.map((object) => keyOf(refOf(object))));
  // One that has only lost its label is still there.
  const unlisted = objects.filter((resource) => !keys.has(storedKey(resource)));
  const found = await Promise.all(unlisted.map((resource) => client.get(refOf(storedObject(resource)))));
  return new Set(unlisted.filter((_, at) => !found[at]).map(({ urn }) => urn));
}

/** With those that its StatefulSets and operators made, which state does not hold. */
async function claimsOf(stack: Stack, own: readonly StateResource[], phase: string): Promise<KubeObject[]> {
  const { perimeter } = JSON.parse(commandEnvironment(own, phase, ENTRY)?.NESTOR_INPUT ?? "{}") as PhaseFootprint;
  const prefixes = own
    .filter(isStoredObject)
    .map(storedObject)
    .flatMap(({ metadata: { namespace, name }, spec }) =>
      ((fieldAt(spec, "volumeClaimTemplates") ?? []) as KubeObject[]).map(
        (template) => `${namespace}/${template.metadata.name}-${name}`,
      ),
    );
  const claims = await (await clusterOf(stack)).list("persistentvolumeclaim", { metadataOnly: true });
  return claims.filter(
    ({ metadata: { namespace = "", name, labels } }) =>
      labels?.[PHASE_LABEL] === phase ||
      perimeter?.namespaces?.includes(namespace) ||
      prefixes.includes(`${namespace}/${name.replace(/-\d+$/, "")}`),
  );
}

/** All that stays, while the phase is being retired. From then on, only its claims. */
async function announceKept(stack: Stack, stored: readonly StateResource[], phase: DormantPhase): Promise<void> {
  const { name, kept } = phase;
  const own = stored.filter(({ urn }) => phaseOfUrn(urn) === name);
  const isDone = recordedPhases(own)[0]?.isRetired && own.length === kept.length;
  const crds = recordedCrds(kept).map((crd) => crdNamed(crd.name));
  const others = isDone ? [] : [...kept.filter(isStoredObject).map(storedObject), ...crds];
  const all = new Map([...others, ...(await claimsOf(stack, own, name))].map((it) => [keyOf(refOf(it)), it]));
  for (const { kind, metadata } of all.values()) {
    const place = { kind, namespace: metadata.namespace, name: metadata.name };
    announceDiff(name, { action: "keep", ...place, restarts: false, fields: [], reason: "retired" });
  }
}

/** State does not show a policy that was set by hand. */
async function refuseLosingLiveClaims(
  stack: Stack,
  stored: readonly StateResource[],
  { name, kept }: DormantPhase,
): Promise<void> {
  const going = stored.filter((it) => phaseOfUrn(it.urn) === name && isStoredObject(it) && !kept.includes(it));
  const client = await clusterOf(stack);
  const live = await Promise.all(going.map((resource) => client.get(refOf(storedObject(resource)))));
  refuseLosingClaims(
    name,
    live.filter((object) => object !== undefined),
  );
}

/** The engine would apply such an object again as state has it, over any edit. `nestor up` always refreshes for it. */
function refuseRetries({ dormant }: RunScope): void {
  const failed = dormant.find(({ kept }) => kept.some(({ initErrors }) => initErrors?.length));
  if (!failed || runOfCli() || engineRefreshes()) return;
  throw new Refusal(
    `${failed.name} has an object whose last update failed, and Pulumi would apply it again. Add --refresh. ` +
      `The phase is ${failed.standing.reason}`,
  );
}

/** The scope, once the cluster has said what is still there. It lists what retired phases keep. */
export async function withLiveObjects(stack: Stack, scope: RunScope): Promise<RunScope> {
  refuseRetries(scope);
  const gone = await vanished(stack, [...scope.waiting, ...scope.dormant.flatMap(({ kept }) => kept)]);
  const exists = ({ urn }: StateResource): boolean => !gone.has(urn);
  const dormant = scope.dormant.map((phase) => ({ ...phase, kept: phase.kept.filter(exists) }));
  for (const phase of dormant.filter(({ standing }) => standing.state === "retired")) {
    await refuseLosingLiveClaims(stack, scope.stored.filter(exists), phase);
    await announceKept(stack, scope.stored.filter(exists), phase);
  }
  return { ...scope, dormant, waiting: scope.waiting.filter(exists) };
}
