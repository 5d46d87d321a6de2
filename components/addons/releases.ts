// A chart's release in a plan: what the stack holds of it, and the steps that go around its objects.
import { mountedObjects, storedResources } from "../../adapters/engine/mounted-texts";
import { clusterReader } from "../../adapters/kube/chart-reader";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import { readTakeOver } from "../../adapters/stack/take-over";
import type { ChartRelease, ClusterReader, ReleaseSite } from "../../adapters/upstream/charts/release";
import { Unreachable } from "../../model/common/errors";
import { beyondBaseline } from "../../model/cluster/pod-security";
import type { DiffEntry } from "../../model/engine/diff";
import { ENTRY, READY_MARKER, RETIRED } from "../../model/engine/runner-call";
import { commandEnvironment, nameOfUrn, type StateResource } from "../../model/engine/state";
import type { PhasePlan, Step } from "../../model/phase";
import { keyOf, refOf, resourceOf, type KubeObject, type ObjectRef } from "../../model/phase/kube-object";
import { outsidePerimeter, type PhaseFootprint } from "../../model/phase/perimeter";
import { imagesIn, ownObjects } from "../../model/phase/plan-contents";
import { needsOf } from "../../model/phase/sequence";
import { namesOfPhase } from "../../model/topology/addons";
import { dependentsOf } from "../../model/topology/graph";
import type { Topology } from "../../model/topology/types";
import { hooksFor, type HookEvent } from "../../model/upstream/charts/hooks";
import { dataOf, isRecord, recordDigest, withLaterDraws } from "../../model/upstream/charts/release-record";
import { recordAt, runHooks } from "../runner/hooks";

export interface StoredRelease extends Omit<ReleaseSite, "needed" | "kubernetesVersion"> {
  /** The cluster, or a phase that it needs, is not there to be read. */
  readonly isEarly: boolean;
}

export type StoredReleases = (phase: string, record: ObjectRef) => Promise<StoredRelease>;

/** For a command that reads neither state nor the cluster. */
export const NOT_MOUNTED: StoredRelease = { isEarly: true, mounted: async () => [] };

export function storedReleases(stack: Stack): StoredReleases {
  let reader: Promise<ClusterReader | undefined> | undefined;
  let objectsOf: ReturnType<typeof mountedObjects> | undefined;
  let resources: ReturnType<typeof storedResources> | undefined;
  return async (phase, { namespace = "", name }) => {
    const cluster = await (reader ??= clusterReader(stack));
    resources ??= storedResources(stack);
    const names = namesOfPhase(stack.topology, phase);
    const mounted = (): Promise<KubeObject[]> => (objectsOf ??= mountedObjects(stack))(names);
    // While a rename is under way, its ready marker may still be under a former name.
    const markerOf = (one: string): string | undefined =>
      namesOfPhase(stack.topology, one)
        .map((name) => commandEnvironment(resources ?? [], name, READY_MARKER)?.NESTOR_DIGEST)
        .findLast(Boolean);
    const [isRetired, hasPassed] = [
      markerOf(phase) === RETIRED,
      (one: string): boolean => (markerOf(one) ?? RETIRED) !== RETIRED,
    ];
    const isReady = hasPassed(phase);
    const isEarly = !cluster || !(needsOf(stack.topology)[phase] ?? []).every(hasPassed);
    const isTakenOver = readTakeOver(stack).phases.includes(phase);
    const stored = resources.find(({ urn }) => nameOfUrn(urn) === `${namespace}/${name}`);
    if (isTakenOver && !stored && !isReady && !cluster)
      throw new Unreachable(`the passwords of ${phase} are on its cluster, which does not answer. Try again.`);
    const [live] = (await cluster?.lookUp(["v1", "Secret", namespace, name])) ?? [];
    // State has the last word, but reading its secrets takes a second.
    const isLiveGood = !stored || (dataOf(live) && recordDigest(live) === recordDigest(stored.inputs));
    const secret = isLiveGood ? live : (await mounted()).find(({ metadata }) => metadata.name === name);
    const status = isReady ? "ready" : isRetired ? "retired" : isTakenOver ? "taken-over" : undefined;
    return { cluster, record: dataOf(secret), status, mounted, isEarly };
  };
}

/** With those of its sources. `isWhole` is false if one of them is out of reach. */
export async function allObjects(
  topology: Topology,
  plan: PhasePlan,
): Promise<{ objects: KubeObject[]; isWhole: boolean }> {
  const { expandSource } = await import("../../adapters/upstream/sources");
  const uses = plan.steps.filter((step) => step.kind === "source");
  const upstream = await Promise.all(uses.map((use) => expandSource(topology, use, { fetch: true })));
  return {
    objects: [...ownObjects(plan), ...upstream.flatMap((found) => found ?? [])],
    isWhole: upstream.every(Boolean),
  };
}

/** Those of the phases before `phase`. */
export async function neededObjects(
  topology: Topology,
  plans: ReadonlyMap<string, PhasePlan>,
  phase: string,
): Promise<{ objects: KubeObject[]; isWhole: boolean }> {
  const needs = needsOf(topology);
  const needed = [...plans].filter(([name]) => dependentsOf(name, needs).includes(phase)).map(([, plan]) => plan);
  const found = await Promise.all(needed.map((plan) => allObjects(topology, plan)));
  return { objects: found.flatMap(({ objects }) => objects), isWhole: found.every(({ isWhole }) => isWhole) };
}

const eventOf = ({ record }: ChartRelease): "install" | "upgrade" => (record.revision === 1 ? "install" : "upgrade");

/** A repair runs no hook: one that needs the application would keep it from being repaired. */
export function hookSteps(release: ChartRelease, stage: "pre" | "post", suffix: string = ""): Step[] {
  const { record, secret } = release;
  const events: HookEvent[] = [`${stage}-${eventOf(release)}`, `${stage}-rollback`];
  if (events.every((event) => hooksFor(record.hooks, event).length === 0)) return [];
  const call = runHooks.call({ record: refOf(secret), id: record.id, stage });
  return [{ kind: "tasks", tasks: [{ name: `${stage}-hooks${suffix}`, ...call, once: true }] }];
}

function hookEntries(hooks: readonly KubeObject[], event: HookEvent): DiffEntry[] {
  return hooksFor(hooks, event).map(({ kind, metadata: { namespace, name } }, at, all) => ({
    ...{ action: "create" as const, kind, namespace, name, restarts: false, fields: [] },
    reason: `${event} hook, ${at + 1} of ${all.length}`,
  }));
}

/** The hooks that a run is about to create, as the plan lists them. */
export function pendingHooks({ scope }: Stack, stored: readonly StateResource[], plan: PhasePlan): DiffEntry[] {
  const inputs = stored.map(({ inputs }) => inputs?.environment?.NESTOR_INPUT);
  return (plan.releases ?? []).flatMap(({ id, record, event, hooks }) =>
    (["pre", "post"] as const)
      .filter((stage) => !inputs.includes(JSON.stringify({ record, id, stage })))
      .flatMap((stage) => hookEntries(hooks, `${stage}-${scope?.revertTo ? "rollback" : event}`)),
  );
}

/** The same for the removal of a phase. */
export async function deleteHooks(stack: Stack, stored: readonly StateResource[], phase: string): Promise<DiffEntry[]> {
  const { perimeter } = JSON.parse(
    commandEnvironment(stored, phase, ENTRY)?.NESTOR_INPUT ?? "{}",
  ) as Partial<PhaseFootprint>;
  const records = await Promise.all(
    (perimeter?.releases ?? []).map(async (ref) => recordAt(await clusterOf(stack), ref)),
  );
  return records.flatMap((record) =>
    (["pre-delete", "post-delete"] as const).flatMap((event) => hookEntries(record?.hooks ?? [], event)),
  );
}

/** For a revert. */
export function withDrawsOf(later: PhasePlan, plan: PhasePlan): PhasePlan {
  const merged = (object: KubeObject): KubeObject => {
    const next = isRecord(object) && ownObjects(later).find((it) => keyOf(refOf(it)) === keyOf(refOf(object)));
    return next ? withLaterDraws(object, next) : object;
  };
  return {
    ...plan,
    steps: plan.steps.map((step) => (step.kind === "objects" ? { ...step, objects: step.objects.map(merged) } : step)),
  };
}

/** Adds what a release has besides its steps: its hooks' images, and what its record and its hooks leave behind. */
export function withRelease(plan: PhasePlan, release: ChartRelease): PhasePlan {
  const { record, secret, objects } = release;
  const { perimeter, extraImages = [], releases = [] } = plan;
  const strays = [secret, ...record.hooks].filter((object) => outsidePerimeter(perimeter, [object]).length > 0);
  const labelled = [...new Set(strays.map(resourceOf))].map((resource) => ({ resource }));
  const hasDeleteHooks = [...hooksFor(record.hooks, "pre-delete"), ...hooksFor(record.hooks, "post-delete")].length > 0;
  const hooks = record.hooks.map(({ apiVersion, kind, metadata: { namespace, name, annotations = {} } }) => {
    const ofHelm = Object.entries(annotations).filter(([key]) => key.startsWith("helm.sh/"));
    return { apiVersion, kind, metadata: { namespace, name, annotations: Object.fromEntries(ofHelm) } };
  });
  const planned = {
    id: record.id,
    record: refOf(secret),
    event: eventOf(release),
    objects: objects.map((object) => keyOf(refOf(object))),
    hooks: record.wasMounted ? [] : hooks,
    privilegedHooks: record.hooks.filter((hook) => beyondBaseline(hook).length > 0),
  };
  return {
    ...plan,
    perimeter: {
      ...perimeter,
      labelled: [...(perimeter.labelled ?? []), ...labelled],
      ...(hasDeleteHooks && { releases: [refOf(secret), ...(perimeter.releases ?? [])] }),
    },
    extraImages: [...extraImages, ...imagesIn(record.hooks)],
    releases: [...releases, planned],
  };
}
