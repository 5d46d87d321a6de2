export interface ObjectMetadata {
  readonly name: string;
  readonly namespace?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
}

/** A manifest, as plain data. */
export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: ObjectMetadata;
  readonly [field: string]: unknown;
}

/** Names one object. `resource` is as kubectl takes it: `namespace`, `deployment.apps`, `cephcluster.ceph.rook.io`. */
export interface ObjectRef {
  readonly resource: string;
  readonly namespace?: string;
  readonly name: string;
}

/** Carried by every object that a phase declares. Its value is the phase's name. */
export const PHASE_LABEL = "nestor/phase";

export function resourceOf({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): string {
  const group = apiVersion.includes("/") ? `.${apiVersion.split("/")[0]}` : "";
  return kind.toLowerCase() + group;
}

export function refOf(object: Pick<KubeObject, "apiVersion" | "kind" | "metadata">): ObjectRef {
  return { resource: resourceOf(object), namespace: object.metadata.namespace, name: object.metadata.name };
}

export function describeRef({ resource, namespace, name }: ObjectRef): string {
  return `${resource.split(".")[0]} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** Its name in state. */
export function resourceNameOf({ metadata: { namespace, name } }: KubeObject): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Equal for two references to one object, for use in a Map or a Set. */
export function keyOf({ resource, namespace = "", name }: ObjectRef): string {
  return `${resource} ${namespace}/${name}`;
}
