import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { holdsData } from "../../model/phase/stateless";
import { nameOfUrn, type StateResource } from "../../model/engine/state";
import { PHASE_LABEL, resourceNameOf, type KubeObject } from "../../model/phase/kube-object";
import { isKept } from "../../model/phase/releases";
import { storedForm } from "../../model/common/stored-form";
import { fieldsUnknownToProvider } from "../../model/engine/immutable";
import { withoutBlankCaBundles } from "../../model/engine/object-review";
import { rollsOut } from "../../model/engine/restarts";
import { withAdditions, type Reviewer } from "./review";
import { fillText, type PlaceholderValues } from "./secrets";
import { isAppliedByTask } from "../../model/engine/crds";
import { isCrd, mapStrings } from "../../model/upstream/objects";

export interface ObjectScope {
  readonly phase: string;
  readonly parent: pulumi.Resource;
  readonly provider: k8s.Provider;
  readonly values: PlaceholderValues;
  /** The images that the phase has built so far, with their digests. */
  readonly images: ReadonlyMap<string, pulumi.Output<string>>;
  readonly protectData: boolean;
  readonly reviewer: Reviewer;
  awaitsSchema(object: KubeObject): boolean;
  /** Its URN in state, if it comes from another phase. */
  formerUrnOf(object: KubeObject): string | undefined;
}

type ObjectClass = new (name: string, args: unknown, options: pulumi.CustomResourceOptions) => pulumi.CustomResource;

class StoredObject extends pulumi.CustomResource {}

const FOUNDATIONS = ["Namespace", "PriorityClass"];
/** Two waves that are both larger get a junction between them. */
const MOST_PAIRED = 12;
const WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Pod"];

const ENGINE_ANNOTATIONS = {
  // The gate does the waiting, and says what it saw.
  "pulumi.com/skipAwait": "true",
  // A hand edit takes a field away from us; fixing it means taking the field back.
  "pulumi.com/patchForce": "true",
  "pulumi.com/deletionPropagationPolicy": "background",
};

function builtInClass({ apiVersion, kind }: KubeObject): ObjectClass | undefined {
  const [group = "", version = ""] = apiVersion.includes("/") ? apiVersion.split("/") : ["core", apiVersion];
  const isBuiltIn = !group.includes(".") || /^(rbac\.authorization|[a-z]+)\.k8s\.io$/.test(group);
  const groups = k8s as unknown as Record<string, Record<string, Record<string, ObjectClass>> | undefined>;
  return isBuiltIn ? groups[group.split(".")[0] ?? ""]?.[version]?.[kind] : undefined;
}

function declareObject(object: KubeObject, scope: ObjectScope, dependsOn: pulumi.Resource[]): pulumi.Resource {
  const { labels, annotations } = object.metadata;
  const metadata = {
    ...object.metadata,
    labels: { ...labels, [PHASE_LABEL]: scope.phase },
    annotations: { ...annotations, ...ENGINE_ANNOTATIONS },
  };
  const BuiltIn = builtInClass(object);
  const Resource = BuiltIn ?? (k8s.apiextensions.CustomResource as unknown as ObjectClass);
  const manifest = withoutBlankCaBundles(BuiltIn ? storedForm({ ...object, metadata }) : { ...object, metadata });
  const awaited = new Map<string, pulumi.Input<string>>();
  const filled = mapStrings(manifest, (text) => {
    const value = awaited.get(text) ?? scope.images.get(text) ?? fillText(text, scope.values);
    if (typeof value !== "string") awaited.set(text, value);
    return value;
  }) as KubeObject;
  const declaration = { phase: scope.phase, manifest, awaited, dependsOn, resource: () => resource };
  const reviewed = scope.reviewer.review(declaration).then((additions) => {
    // The provider asks the API server for no dry run of an object that has an unknown in it.
    const skips = pulumi.runtime.isDryRun() && (additions.skipsDryRun || scope.awaitsSchema(object));
    const unknown = skips && { "pulumi.com/skipAwait": pulumi.output(pulumi.unknown) as unknown as string };
    return withAdditions(filled, { ...additions, annotations: { ...additions.annotations, ...unknown } });
  });
  const inputs = {
    ...filled,
    metadata: reviewed.then((it) => it.metadata),
    ...(rollsOut(object) && { spec: reviewed.then((it) => it.spec) }),
  };
  const immutable = [...fieldsUnknownToProvider(object)];
  const resource: pulumi.Resource = new Resource(resourceNameOf(object), inputs, {
    ignoreChanges: scope.reviewer.ignoredFields(manifest),
    // Its name is fixed, so the old one has to go first.
    ...(immutable.length > 0 && { replaceOnChanges: immutable, deleteBeforeReplace: true }),
    parent: scope.parent,
    provider: scope.provider,
    dependsOn,
    aliases: [scope.formerUrnOf(object) ?? []].flat(),
    // The provider is asked to declare such a CRD only so as to let go of it.
    retainOnDelete: isAppliedByTask(object) || isKept(object) || undefined,
    protect: scope.protectData && holdsData(object) && !isAppliedByTask(object) && !isKept(object),
  });
  return resource;
}

/** Declares an object so that the engine neither changes nor deletes it. */
export function keepAsStored(
  { type, urn, formerUrn, protect, retainOnDelete, additionalSecretOutputs }: StateResource,
  { parent, provider, protectData }: Pick<ObjectScope, "parent" | "provider" | "protectData">,
  dependsOn: pulumi.Input<pulumi.Resource[]>,
): pulumi.Resource {
  const asStored = { protect: protectData && protect, retainOnDelete, additionalSecretOutputs, ignoreChanges: ["*"] };
  const aliases = formerUrn ? [formerUrn] : [];
  return new StoredObject(type, nameOfUrn(urn), {}, { ...asStored, parent, provider, dependsOn, aliases });
}

function wavesOf(objects: readonly KubeObject[]): KubeObject[][] {
  const waves: ((object: KubeObject) => boolean)[] = [
    (object) => FOUNDATIONS.includes(object.kind) || isCrd(object),
    // A pod that starts before its account, secret or policy crashes, and then backs off.
    ({ kind }) => !WORKLOADS.includes(kind),
    () => true,
  ];
  return waves.map((wave) => objects.filter((object) => waves.find((takes) => takes(object)) === wave));
}

/** Declares one step's objects, and returns those that the next step must wait for. */
export function declareObjects(
  objects: readonly KubeObject[],
  scope: ObjectScope,
  after: pulumi.Resource[],
  junction: (next: KubeObject, many: pulumi.Resource[]) => pulumi.Resource,
): pulumi.Resource[] {
  return wavesOf(objects).reduce((previous, members) => {
    const before =
      Math.min(previous.length, members.length) > MOST_PAIRED
        ? [junction(members[0] as KubeObject, previous)]
        : previous;
    return members.length ? members.map((object) => declareObject(object, scope, before)) : previous;
  }, after);
}
