// Compares each object with the live one just before the engine gets it. A preview and an `up` run the same code.
import { isDeepStrictEqual } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { tell } from "../../adapters/engine/run-folder";
import type { KubeClient } from "../../adapters/kube/client";
import { clusterOf } from "../../adapters/kube/credentials";
import { forecast, getLive, setOwners } from "../../adapters/kube/dry-run";
import { readTakeOver } from "../../adapters/stack/take-over";
import type { Stack } from "../../adapters/stack";
import { withField } from "../../model/cluster/take-over";
import { NestorError, Refusal, unlessUnreachable } from "../../model/common/errors";
import { isMapping, pathTo, UNKNOWN, type FieldChange, type Mapping } from "../../model/engine/diff";
import { entryFields } from "../../model/engine/diff-text";
import { holds } from "../../model/engine/drift";
import { ownedKeys } from "../../model/engine/field-owners";
import { fixedFieldsOfVolume, fixedValue, isUnder } from "../../model/engine/immutable";
import * as comparison from "../../model/engine/object-review";
import type { LiveObject, Versions } from "../../model/engine/object-review";
import * as restarts from "../../model/engine/restarts";
import { READY_MARKER } from "../../model/engine/runner-call";
import {
  commandEnvironment,
  kindOfType,
  nameOfUrn,
  recordedPhases,
  type StateResource,
} from "../../model/engine/state";
import type { ObjectReview } from "../../model/engine/step-diff";
import { describeRef, PHASE_LABEL, refOf, resourceNameOf, resourceOf } from "../../model/phase/kube-object";
import type { KubeObject } from "../../model/phase/kube-object";
import { placeholdersIn } from "../../model/phase/placeholders";
import { ownObjects } from "../../model/phase/plan-contents";
import { planDigest } from "../../model/phase/releases";
import { fieldAt, isCrd, mapStrings } from "../../model/upstream/objects";
import { hasChanged } from "./impact";
import type { ResolvedPhase } from "./resolve";
import { stopping } from "./stop";

type Annotations = Readonly<Record<string, string>>;

/** What a review adds to an object before the engine gets it. */
export interface Additions {
  readonly annotations: Annotations;
  readonly podAnnotations: Annotations;
  readonly skipsDryRun?: boolean;
  readonly restarts?: boolean;
}

export interface Declaration {
  readonly phase: string;
  /** With its placeholders. */
  readonly manifest: KubeObject;
  /** The value of each text that has a placeholder, or names a built image. */
  readonly awaited: ReadonlyMap<string, pulumi.Input<string>>;
  readonly dependsOn: readonly pulumi.Resource[];
  /** It is made from what the review gives. */
  resource(): pulumi.Resource;
}

interface Cluster {
  readonly client: KubeClient;
  /** What carries a phase's label, as it was once `bootstrap` was ready. */
  readonly objects: ReadonlyMap<string, LiveObject>;
}

interface StoredObject {
  readonly created?: string;
  readonly inputs?: KubeObject;
  readonly outputs?: { readonly __fieldManager?: string };
}

const AUTOSCALER = "horizontalpodautoscaler.autoscaling";
const MANAGER = "pulumi.com/patchFieldManager";

const keyOf = (object: KubeObject): string => `${object.kind} ${resourceNameOf(object)}`;
const at = (object: unknown, path: string): unknown => fieldAt(object, ...path.split("."));
const isContent = (path: string): boolean => isUnder(path, "data") || isUnder(path, "binaryData");
const defined = (values: Record<string, string | undefined>): Annotations =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value)) as Annotations;

/** A plain promise, which puts no edge in state, and resolves even where a preview does not know the value. */
async function valueOf<T>(input: pulumi.Input<T>): Promise<T | undefined> {
  // `apply` would never call back for an unknown. The SDK keeps these two out of its types.
  const output = pulumi.output(input) as unknown as { isKnown: Promise<boolean>; promise(): Promise<T> };
  const [isKnown, value] = await Promise.all([output.isKnown, output.promise()]);
  return isKnown ? value : undefined;
}

export function withAdditions(object: KubeObject, { annotations, podAnnotations }: Additions): KubeObject {
  const merged = (into: unknown, path: string, more: Annotations): unknown =>
    Object.keys(more).length > 0 ? withField(into, path.split("."), { ...(at(into, path) as Mapping), ...more }) : into;
  const annotated = merged(object, "metadata.annotations", annotations);
  return merged(annotated, "spec.template.metadata.annotations", podAnnotations) as KubeObject;
}

/** Bare `pulumi` undoes an edit only with `--refresh`, which its program can't see. */
function surelyRestarts({ restarts, fields }: ObjectReview): boolean {
  return restarts && (Boolean(process.env.NESTOR_RUN) || fields.some(({ by }) => !by));
}

function report(phase: string, { kind, metadata }: KubeObject, review: ObjectReview): void {
  if (tell({ kind: "review", phase, message: review.object, review })) return;
  // Bare `pulumi` shows the fields itself.
  const kept = entryFields({ action: "keep", kind, name: metadata.name, restarts: false, fields: review.kept });
  const lines = [...(surelyRestarts(review) ? ["its pods restart"] : []), ...kept];
  for (const line of lines) void pulumi.log.info(`${phase}: ${review.object}: ${line.replace(/^= /, "keeps ")}`);
}

export class Reviewer {
  private readonly stored: ReadonlyMap<string, StoredObject>;
  private readonly mounted: readonly string[];
  private readonly takenOver: readonly string[];
  private readonly autoscaled = new Set<string>();
  private readonly configs = new Map<string, () => Promise<restarts.Revisions>>();
  private readonly reviews: { readonly phase: string; readonly additions: Promise<Additions> }[] = [];
  /** Workloads that are applied before the Secret or ConfigMap that they read. */
  private readonly earlyReaders: { key: string; keys?: readonly string[]; reader: KubeObject }[] = [];
  private cluster?: Promise<Cluster | undefined>;
  private hasCluster: () => Promise<boolean> = async () => false;

  constructor(
    private readonly stack: Stack,
    private readonly resources: readonly StateResource[],
    private readonly phases: readonly ResolvedPhase[],
    private readonly isVerified: () => Promise<boolean>,
  ) {
    const objects = resources.filter(({ type }) => type.startsWith("kubernetes:"));
    this.stored = new Map(objects.map((it) => [`${kindOfType(it.type)} ${nameOfUrn(it.urn)}`, it as StoredObject]));
    this.takenOver = readTakeOver(stack).phases;
    this.mounted = recordedPhases(resources).flatMap(({ name, ready }) => (ready ? name : []));
  }

  /** Before the first resource: finds what autoscalers own, and refuses to replace a volume. */
  async prepare(clusterAnswers: boolean): Promise<void> {
    const declared = this.phases.flatMap(({ plan }) => ownObjects(plan));
    const client = clusterAnswers && this.stored.size > 0 ? await clusterOf(this.stack) : undefined;
    // One that state has, and that is no longer declared, is about to go.
    const others = (await client?.list(AUTOSCALER).catch(unlessUnreachable))?.filter(
      (it) => !this.stored.has(keyOf(it)),
    );
    for (const autoscaler of [...declared.filter((it) => resourceOf(it) === AUTOSCALER), ...(others ?? [])]) {
      const { kind, name } = (at(autoscaler, "spec.scaleTargetRef") ?? {}) as Mapping;
      this.autoscaled.add(`${String(kind)} ${autoscaler.metadata.namespace}/${String(name)}`);
    }
    // One with a secret in it is judged in its review, which has the value.
    const isPlain = (object: KubeObject): boolean => placeholdersIn(JSON.stringify(object)).length === 0;
    for (const volume of declared.filter((it) => this.redeclaredFields(it).length > 0 && isPlain(it)))
      this.refuseNewVolume(volume, await client?.get(refOf(volume)));
  }

  /** Nothing is read until `kubeconfig` is known, which is once `bootstrap` is ready and the cluster verified. */
  readsAfter(kubeconfig: () => pulumi.Output<string>): void {
    this.hasCluster = async () => (await valueOf(kubeconfig())) !== undefined;
  }

  /** The paths at which the live value stays. */
  ignoredFields(object: KubeObject): string[] {
    const isAutoscaled = this.autoscaled.has(keyOf(object)) && at(object, "spec.replicas") !== undefined;
    return [...(isAutoscaled ? ["spec.replicas"] : []), ...this.redeclaredFields(object)];
  }

  review(declaration: Declaration): Promise<Additions> {
    const { manifest } = declaration;
    // Looked up now, as one that is declared later is also applied later, and waiting for it would never end.
    const uses = restarts.configsReadBy(manifest).map((use) => {
      const key = `${use.kind} ${manifest.metadata.namespace}/${use.name}`;
      return { ...use, key, planned: this.configs.get(key) };
    });
    for (const { key, keys, planned } of uses) if (!planned) this.earlyReaders.push({ key, keys, reader: manifest });
    const reads = async ({ objects }: Cluster): Promise<string | undefined> => {
      const found = uses.map(async (use) => ({
        ...use,
        revisions: (await use.planned?.()) ?? restarts.revisionsOf(objects.get(use.key)),
      }));
      return restarts.readsText(await Promise.all(found));
    };
    const additions = stopping(async () => {
      const cluster = await (this.cluster ??= this.read());
      return cluster ? this.compare(cluster, declaration, await reads(cluster)) : this.asStored(manifest);
    });
    if (restarts.isConfig(manifest)) this.configs.set(keyOf(manifest), () => this.revisions(declaration, additions));
    this.reviews.push({ phase: declaration.phase, additions });
    return additions;
  }

  /** For the ready marker of a phase whose objects are all declared. See `NESTOR_RESTARTS`. */
  async restartCount(phase: ResolvedPhase): Promise<string | undefined> {
    const count = commandEnvironment(this.resources, phase.name, READY_MARKER)?.NESTOR_RESTARTS;
    const own = await Promise.all(this.reviews.flatMap((it) => (it.phase === phase.name ? it.additions : [])));
    const waitsAgain = own.some((it) => it.restarts) && !hasChanged(this.resources, phase);
    return waitsAgain ? String(Number(count ?? 0) + 1) : count;
  }

  /** The provider would replace the volume for any difference from state, even one that only spells out a default. */
  private redeclaredFields(object: KubeObject): string[] {
    const inputs = this.stored.get(keyOf(object))?.inputs;
    const differs = (path: string): boolean => !isDeepStrictEqual(fixedValue(inputs, path), fixedValue(object, path));
    return inputs ? fixedFieldsOfVolume(object).filter(differs) : [];
  }

  private refuseNewVolume(declared: KubeObject, live: KubeObject | undefined): void {
    const differs = (path: string): boolean =>
      fixedValue(declared, path) !== undefined && !holds(fixedValue(live, path), fixedValue(declared, path));
    const path = live && fixedFieldsOfVolume(declared).find(differs);
    if (!path) return;
    const [from, to] = [live, declared].map((object) => JSON.stringify(at(object, path)) ?? "nothing");
    // The other fields may hold a driver's secrets.
    const values = /storageClassName|accessModes|volumeMode/.test(path) ? ` from ${from} to ${to}` : "";
    throw new Refusal(
      `${path} of the ${describeRef(refOf(declared))} can't change${values}, and replacing it would ` +
        "delete its data. Nothing was deleted.\nPut the value back, or declare a second one under another name and " +
        "copy the data. If the data may go, stop the pods that use it, delete it with " +
        `\`nestor kubectl -s ${this.stack.name} delete\`, and run \`nestor up\`.`,
    );
  }

  private async read(): Promise<Cluster | undefined> {
    if (!(await this.hasCluster())) return undefined;
    const stored = [...this.stored.values()].flatMap(({ inputs }) =>
      inputs?.apiVersion && !isCrd(inputs) ? inputs : [],
    );
    const kinds = [...new Set(["secret", "configmap", ...stored.map(resourceOf)])];
    try {
      const client = await clusterOf(this.stack);
      const objects = await client.list<LiveObject>(kinds, { selector: PHASE_LABEL, managedFields: true });
      return { client, objects: new Map(objects.map((object) => [keyOf(object), object])) };
    } catch (error) {
      if (!(error instanceof NestorError)) throw error;
      if (!(await this.isVerified())) return undefined;
      // An update that was not reviewed would drop what was added by hand, and restart no reader.
      if (!pulumi.runtime.isDryRun()) throw error;
      void pulumi.log.warn(`the fields that change, and the pods that restart, are unconfirmed: ${error.message}`);
    }
  }

  /** With no cluster to read, what earlier reviews added stays. */
  private asStored(object: KubeObject): Additions {
    const inputs = this.stored.get(keyOf(object))?.inputs;
    const pick = (path: string, ...keys: string[]): Annotations =>
      defined(Object.fromEntries(keys.map((key) => [key, fieldAt(at(inputs, path), key) as string | undefined])));
    return {
      annotations: pick("metadata.annotations", restarts.REVISIONS, comparison.SECRET_FIELDS),
      podAnnotations: pick("spec.template.metadata.annotations", restarts.READS),
    };
  }

  /** In an `up`, as they are once it is applied: a run may leave its phase out. */
  private async revisions({ manifest, resource }: Declaration, added: Promise<Additions>): Promise<restarts.Revisions> {
    const [{ annotations }, cluster] = [await added, await this.cluster];
    const before = cluster?.objects.get(keyOf(manifest))?.metadata.annotations?.[restarts.REVISIONS];
    if (pulumi.runtime.isDryRun() || annotations[restarts.REVISIONS] === before)
      return restarts.revisionsOf({ metadata: { name: "", annotations } });
    await valueOf(resource().urn);
    return restarts.revisionsOf(await cluster?.client.get(refOf(manifest)));
  }

  /** Each is the same in a preview and in the `up` that follows it. */
  private newRevisions(
    { objects }: Cluster,
    phaseName: string,
    { declared, stored, live, manager }: Versions,
  ): string | undefined {
    const entries = live?.metadata.managedFields ?? [];
    const owned = ["data", "binaryData"].flatMap((field) => ownedKeys(entries, manager, field));
    const revised = (revision: string): string | undefined => {
      const changed = restarts.changedKeys(live, declared, owned).map((key) => [key, revision]);
      return restarts.revisionsText({ ...restarts.revisionsOf(live), ...Object.fromEntries(changed) });
    };
    // One that is being taken over restarts nothing.
    if (live)
      return stored ? revised(live.metadata.resourceVersion ?? "") : live.metadata.annotations?.[restarts.REVISIONS];
    // It was deleted under its readers, and may come back with other content.
    const isReader = (workload: KubeObject): boolean =>
      workload.metadata.namespace === declared.metadata.namespace &&
      restarts
        .configsReadBy(workload)
        .some(({ kind, name }) => kind === declared.kind && name === declared.metadata.name);
    const phase = this.phases.find(({ name }) => name === phaseName);
    const isNews = phase && [...objects.values()].some(isReader) && hasChanged(this.resources, phase);
    return isNews ? revised(planDigest(phase.plan).slice(0, 6)) : undefined;
  }

  private announceLateRestarts(phase: string, config: string, changes: readonly FieldChange[]): void {
    const changed = (key: string): boolean =>
      changes.some(({ path }) => ["data", "binaryData"].some((field) => path === pathTo(field, key)));
    const changesAny = changes.some(({ path }) => isContent(path));
    const late = this.earlyReaders.filter(({ key, keys }) => key === config && (keys?.some(changed) ?? changesAny));
    for (const reader of new Set(late.map(({ reader: it }) => describeRef(refOf(it))))) {
      const message = `${reader} is applied before the ${config} that it reads, so its pods restart at the next up`;
      if (!tell({ kind: "effect", phase, message })) void pulumi.log.warn(`${phase}: ${message}`);
    }
  }

  private async compare(cluster: Cluster, declaration: Declaration, reads: string | undefined): Promise<Additions> {
    const { phase, manifest, dependsOn } = declaration;
    const [key, isPreview] = [keyOf(manifest), pulumi.runtime.isDryRun()];
    const values = new Map<string, string>();
    for (const [text, value] of declaration.awaited) values.set(text, (await valueOf(value)) ?? UNKNOWN);
    const filled = comparison.asApplied(mapStrings(manifest, (text) => values.get(text) ?? text) as KubeObject);
    const secrets = [...values].flatMap(([text, value]) => (value && placeholdersIn(text).length > 0 ? value : []));
    const [stored, ignored] = [this.stored.get(key), this.ignoredFields(manifest)];
    const manager = manifest.metadata.annotations?.[MANAGER] ?? stored?.outputs?.__fieldManager ?? "nestor";
    const takenOverAt = this.takenOver.includes(phase) ? stored?.created : undefined;
    const secretFields = comparison.secretFieldsText(filled, secrets);

    const against = (live: LiveObject | undefined): [Versions, Additions] => {
      const asLive = (object: unknown, path: string): unknown => withField(object, path.split("."), at(live, path));
      const declared = (live ? ignored.reduce(asLive, filled) : filled) as KubeObject;
      const versions = { declared, stored: stored?.inputs, live, manager, secrets, ignored, takenOverAt };
      const revisions = restarts.isConfig(declared) ? this.newRevisions(cluster, phase, versions) : undefined;
      const annotations = defined({ [restarts.REVISIONS]: revisions, [comparison.SECRET_FIELDS]: secretFields });
      const additions = { annotations, podAnnotations: defined({ [restarts.READS]: reads }) };
      return [{ ...versions, declared: withAdditions(declared, additions) }, additions];
    };
    const [listed, unchanged] = against(cluster.objects.get(key));
    // A first mount is only counted, and a take-over has told what it changes.
    if (!comparison.mayDiffer(listed) || !(stored || this.mounted.includes(phase))) return unchanged;

    // An earlier phase may take minutes, in which someone may edit the object.
    if (!isPreview) await Promise.all(dependsOn.map(({ urn }) => valueOf(urn)));
    const live = listed.live || stored ? await getLive(cluster.client, manifest) : undefined;
    this.refuseNewVolume(filled, live);
    const [versions, additions] = against(live);
    const outcome = live && (await forecast(cluster.client, versions));
    // A preview of the provider passes over this one. The claims of nestor's own phases are grown by a task.
    if (outcome?.obstacle?.includes("can be resized") && this.stack.topology.addons.some(({ name }) => name === phase))
      throw new NestorError(
        `The ${describeRef(refOf(manifest))} can't grow, as its storage class has no allowVolumeExpansion. ` +
          "Put its size back, or allow that first.",
      );
    if (live && outcome && !isPreview) await setOwners(cluster.client, live, outcome);
    const { changes, kept } = outcome ?? { changes: comparison.changesTo(versions, versions.declared), kept: [] };
    const review = comparison.objectReview(versions, key, changes, kept, secretValuesIn(cluster));
    report(phase, manifest, review);
    if (live) this.announceLateRestarts(phase, key, changes);
    // The server may store a value in another form than it is declared in, which must not restart its readers each time.
    const keepsContent = !changes.some(({ path }) => isContent(path));
    const asBefore = live && keepsContent && { [restarts.REVISIONS]: live.metadata.annotations?.[restarts.REVISIONS] };
    const annotations = defined({ ...additions.annotations, ...asBefore });
    return { ...additions, annotations, skipsDryRun: outcome?.skipsDryRun, restarts: surelyRestarts(review) };
  }
}

function secretValuesIn({ objects }: Cluster): string[] {
  return [...objects.values()]
    .flatMap(({ kind, data }) => (kind === "Secret" && isMapping(data) ? Object.values(data) : []))
    .map((value) => Buffer.from(String(value), "base64").toString())
    .filter((value) => value.length >= comparison.SEARCHABLE_LENGTH);
}
