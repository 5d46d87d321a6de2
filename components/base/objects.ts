import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { holdsData } from "../../model/phase/stateless";
import { nameOfUrn, type StateResource } from "../../model/engine/state";
import { PHASE_LABEL, resourceNameOf, type KubeObject } from "../../model/phase/kube-object";
import { storedForm } from "../../model/common/stored-form";
import { fillText, type PlaceholderValues } from "./secrets";
import { isCrd, mapStrings } from "../../model/upstream/objects";

export interface ObjectScope {
  readonly phase: string;
  readonly parent: pulumi.Resource;
  readonly provider: k8s.Provider;
  readonly values: PlaceholderValues;
  readonly protectData: boolean;
  awaitsSchema(object: KubeObject): boolean;
}

type ObjectClass = new (name: string, args: unknown, options: pulumi.CustomResourceOptions) => pulumi.CustomResource;

class StoredObject extends pulumi.CustomResource {}

const FOUNDATIONS = ["Namespace", "PriorityClass"];
/** They need no CRD, and start nothing. */
const INERT = /^(ConfigMap|Secret|ServiceAccount|Service|NetworkPolicy|(Cluster)?Role(Binding)?)$/;
/** Two waves that are both larger get a junction between them. */
const MOST_PAIRED = 12;
const WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Pod"];

const ENGINE_ANNOTATIONS = {
  // The gate does the waiting, and says what it saw.
  "pulumi.com/skipAwait": "true",
  // A hand edit takes a field away from us; mending it means taking the field back.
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
  const manifest = BuiltIn ? storedForm({ ...object, metadata }) : { ...object, metadata };
  const filled = mapStrings(manifest, (text) => fillText(text, scope.values)) as KubeObject;
  // The provider asks the API server for no dry run of an object that has an unknown in it.
  if (pulumi.runtime.isDryRun() && scope.awaitsSchema(object))
    Object.assign(filled.metadata.annotations ?? {}, { "pulumi.com/skipAwait": pulumi.output(pulumi.unknown) });
  return new Resource(resourceNameOf(object), filled, {
    parent: scope.parent,
    provider: scope.provider,
    dependsOn,
    protect: scope.protectData && holdsData(object),
  });
}

/** Keeps a preview from planning to delete objects whose source it merely could not expand. */
export function keepAsStored(stored: readonly StateResource[], { parent, provider }: ObjectScope): void {
  for (const resource of stored) {
    new StoredObject(
      resource.type,
      nameOfUrn(resource.urn),
      {},
      { parent, provider, protect: resource.protect, ignoreChanges: ["*"] },
    );
  }
}

function wavesOf(objects: readonly KubeObject[]): KubeObject[][] {
  const hasCrds = objects.some(isCrd);
  const waves: ((object: KubeObject) => boolean)[] = [
    ({ kind }) => FOUNDATIONS.includes(kind),
    // The engine writes the whole state twice for each resource, and CRDs are most of its weight.
    (object) => hasCrds && INERT.test(object.kind) && builtInClass(object) !== undefined,
    isCrd,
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
