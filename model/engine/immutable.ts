// The fields that the API server does not let an update change.
import { storedForm } from "../common/stored-form";
import { resourceOf, type KubeObject } from "../phase/kube-object";

const inSpec = (fields: string): string[] => fields.split(" ").map((field) => `spec.${field}`);

/** The provider replaces an object for these. */
const KNOWN_TO_PROVIDER: Readonly<Record<string, readonly string[]>> = {
  "deployment.apps": inSpec("selector"),
  "daemonset.apps": inSpec("selector"),
  "statefulset.apps": inSpec("selector serviceName podManagementPolicy volumeClaimTemplates revisionHistoryLimit"),
  "job.batch": inSpec("selector template completions"),
  "rolebinding.rbac.authorization.k8s.io": ["roleRef"],
  "clusterrolebinding.rbac.authorization.k8s.io": ["roleRef"],
  "storageclass.storage.k8s.io": ["provisioner", "parameters"],
  service: inSpec("clusterIP"),
  secret: ["type"],
  resourcequota: inSpec("scopes"),
};

/** It has to be told of these, or its update fails. */
const OTHERS: Readonly<Record<string, readonly string[]>> = {
  "job.batch": inSpec("completionMode podFailurePolicy successPolicy backoffLimitPerIndex"),
  "storageclass.storage.k8s.io": ["reclaimPolicy", "volumeBindingMode"],
  "csidriver.storage.k8s.io": inSpec("attachRequired volumeLifecycleModes"),
  "priorityclass.scheduling.k8s.io": ["value", "preemptionPolicy"],
  "ingressclass.networking.k8s.io": inSpec("controller"),
  "runtimeclass.node.k8s.io": ["handler"],
  pod: ["spec"],
};

/** A replacement would delete the data, so these never change. */
const OF_VOLUMES: Readonly<Record<string, readonly string[]>> = {
  persistentvolumeclaim: inSpec("storageClassName accessModes selector volumeName volumeMode dataSource dataSourceRef"),
  persistentvolume: inSpec("csi hostPath local nfs iscsi fc rbd cephfs flexVolume volumeMode"),
};

const entryOf = (table: typeof OTHERS, object: KubeObject): readonly string[] =>
  Object.hasOwn(table, resourceOf(object)) ? (table[resourceOf(object)] ?? []) : [];

export const fieldsUnknownToProvider = (object: KubeObject): readonly string[] => entryOf(OTHERS, object);
export const fixedFieldsOfVolume = (object: KubeObject): readonly string[] => entryOf(OF_VOLUMES, object);

/** Without the blanks that the API server drops. Only a blank storage class means something. */
export function fixedValue(volume: KubeObject | undefined, path: string): unknown {
  const field = path.replace("spec.", "");
  const value = storedForm({ ...(volume?.spec as Record<string, unknown>) })[field];
  if (field === "storageClassName") return value;
  const text = JSON.stringify(value, (_, inner: unknown) => inner || undefined) as string | undefined;
  return text && JSON.parse(text);
}

export function isUnder(path: string, parent: string): boolean {
  return path === parent || path.startsWith(`${parent}.`) || path.startsWith(`${parent}[`);
}

/** Whether a change at one of these paths makes the engine replace the object. */
export function needsReplacement(declared: KubeObject, changed: readonly string[]): boolean {
  const content = declared.immutable === true ? ["data", "binaryData"] : [];
  const fields = [...entryOf(KNOWN_TO_PROVIDER, declared), ...entryOf(OTHERS, declared), ...content];
  return changed.some((path) => fields.some((field) => isUnder(path, field)));
}
