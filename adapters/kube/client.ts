import { NestorError } from "../../model/common/errors";
import { describeRef, refOf, resourceOf, type KubeObject, type ObjectRef } from "../../model/phase/kube-object";
import type { Watched } from "../../model/verdicts/health/check-names";
import type { Live } from "../../model/verdicts/health/live";
import { poll } from "../system/wait";
import type { ApiRoute } from "./api-route";
import { ApiError, Connection, unlessNotFound, type ApiRequest } from "./connection";
import { Discovery, versionPath, type ApiResource } from "./discovery";

export interface ListFilter {
  /** Without it, all namespaces. */
  readonly namespace?: string;
  readonly selector?: string;
  readonly fieldSelector?: string;
  /** For large objects, such as CRDs, of which only names and labels are wanted. */
  readonly metadataOnly?: boolean;
  readonly managedFields?: boolean;
}

export interface DeleteOptions {
  readonly gracePeriodSeconds?: number;
  readonly preconditions?: { readonly uid: string };
  readonly propagationPolicy?: "Background" | "Foreground";
}

export interface ApplyOptions {
  readonly fieldManager?: string;
  readonly dryRun?: boolean;
  readonly managedFields?: boolean;
}

export interface GetOptions {
  readonly metadataOnly?: boolean;
  readonly managedFields?: boolean;
  /** Without it, the version that the server prefers. */
  readonly apiVersion?: string;
}

type Manifest = Pick<KubeObject, "apiVersion" | "kind" | "metadata">;

interface Page {
  readonly items: Live[] | null;
  readonly metadata: { readonly continue?: string };
}

interface Server {
  readonly connection: Connection;
  readonly discovery: Discovery;
}

const PAGE_SIZE = "500";
/** Live objects record these as their fields' owners, and Pulumi's provider takes over from managers so named. */
const MANAGERS = { apply: "kubectl", create: "kubectl-create", patch: "kubectl-patch" };
/** The clients of one process share connections and discovery. */
const servers = new Map<string, Server>();

function metadataAs(kind: string): Record<string, string> {
  return { Accept: `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json` };
}

function pathOf({ apiVersion, name: plural, namespaced }: ApiResource, namespace?: string, name?: string): string {
  const parts = [...(namespaced && namespace ? ["namespaces", namespace] : []), plural, ...(name ? [name] : [])];
  return [versionPath(apiVersion), ...parts.map(encodeURIComponent)].join("/");
}

function objectPath(served: ApiResource, { namespace, name }: ObjectRef): string {
  // With no name, the path would be that of the whole collection.
  if (!name || /^\.\.?$/.test(name)) throw new NestorError(`"${name}" is not the name of a ${served.kind}.`);
  return pathOf(served, namespace || "default", name);
}

/** A list's items don't say their kind. Who wrote which field is most of an object's weight, and is left out. */
function plain<T>({ apiVersion, kind }: ApiResource, object: Live, withOwners: boolean = false): T {
  const { managedFields, ...metadata } = object.metadata;
  return { ...object, apiVersion, kind, metadata: withOwners ? object.metadata : metadata } as T;
}

/** Reads and writes a cluster's objects, in this process. Its errors are those of `Connection.request`. */
export class KubeClient {
  private server?: Server;

  constructor(
    private readonly route: () => ApiRoute,
    private readonly timeoutSeconds: () => number | undefined = () => undefined,
  ) {}

  /** `undefined` if the object, or its kind, does not exist. */
  async get<T = Live & KubeObject>(
    ref: ObjectRef,
    { managedFields, apiVersion, metadataOnly }: GetOptions = {},
  ): Promise<T | undefined> {
    const served = await this.find(ref.resource, apiVersion);
    const headers = metadataOnly ? metadataAs("PartialObjectMetadata") : undefined;
    const object = served && (await this.json<Live>(objectPath(served, ref), { headers }).catch(unlessNotFound));
    return object && plain<T>(served, object, managedFields);
  }

  /** Kinds that the cluster does not know have no objects. */
  async list<T = Live & KubeObject>(resources: string | readonly string[], filter: ListFilter = {}): Promise<T[]> {
    const kinds = typeof resources === "string" ? resources.split(",") : resources;
    return (await Promise.all(kinds.map((resource) => this.listKind<T>(resource, filter)))).flat() as T[];
  }

  /** The CRD of a kind, or `undefined` if the kind is built in. */
  async definitionOf<T>(resource: string): Promise<T | undefined> {
    const served = await this.find(resource);
    const name = served && `${served.name}.${served.apiVersion.split("/")[0]}`;
    return name ? this.get<T>({ resource: "customresourcedefinition.apiextensions.k8s.io", name }) : undefined;
  }

  /** As RBAC names a kind. `undefined` if the cluster does not know it. */
  async pluralOf(resource: string): Promise<string | undefined> {
    return (await this.find(resource))?.name;
  }

  /** The kinds that a namespace may hold and that can be deleted, but those of aggregated APIs that are down. */
  async namespacedKinds(): Promise<string[]> {
    return (await this.connected().discovery.all())
      .filter(({ namespaced, verbs }) => namespaced && verbs.includes("list") && verbs.includes("delete"))
      .map(resourceOf);
  }

  async create(object: Manifest): Promise<void> {
    const path = pathOf(await this.require(refOf(object), object.apiVersion), object.metadata.namespace || "default");
    const query = { fieldManager: MANAGERS.create, fieldValidation: "Strict" };
    await this.request(path, { method: "POST", query, body: object });
  }

  /** Server-side apply, which takes over the fields that it names. Returns what the object becomes. */
  async apply(object: Manifest, options: ApplyOptions = {}): Promise<KubeObject> {
    const { fieldManager = MANAGERS.apply, dryRun, managedFields } = options;
    const served = await this.require(refOf(object), object.apiVersion);
    const applied = await this.json<Live>(objectPath(served, refOf(object)), {
      method: "PATCH",
      query: { fieldManager, force: "true", fieldValidation: "Strict", dryRun: dryRun ? "All" : undefined },
      headers: { "Content-Type": "application/apply-patch+yaml" },
      body: object,
    });
    return plain(served, applied, managedFields);
  }

  /** A JSON merge patch. */
  async patch(ref: ObjectRef, body: object, subresource?: "status" | "scale"): Promise<void> {
    const path = objectPath(await this.require(ref), ref) + (subresource ? `/${subresource}` : "");
    const headers = { "Content-Type": "application/merge-patch+json" };
    await this.request(path, { method: "PATCH", query: { fieldManager: MANAGERS.patch }, headers, body });
  }

  /** Does not wait for the object to go. One that is gone already is no error. */
  async delete(ref: ObjectRef, options: DeleteOptions = {}): Promise<void> {
    const served = await this.find(ref.resource);
    const body = { propagationPolicy: "Background", ...options };
    if (served) await this.request(objectPath(served, ref), { method: "DELETE", body }).catch(unlessNotFound);
  }

  async deleteAndWait(ref: ObjectRef, seconds: number, options: DeleteOptions = {}): Promise<void> {
    const doomed = await this.get<Live>(ref);
    if (!doomed) return;
    await this.delete(ref, options);
    const isGone = (seen: Live | undefined): boolean => seen?.metadata.uid !== doomed.metadata.uid;
    const left = await poll({ seconds, pauseMs: 250 }, () => this.get<Live>(ref), isGone);
    if (isGone(left)) return;
    const holders = left?.metadata.finalizers?.join(", ");
    throw new NestorError(
      `${describeRef(ref)} is still there after ${seconds} s${holders ? `, held by ${holders}` : ""}.`,
    );
  }

  /** The body of a GET. */
  raw(path: string, timeoutSeconds: number | undefined = this.timeoutSeconds()): Promise<string> {
    return this.request(path, { timeoutSeconds });
  }

  request(path: string, request: ApiRequest = {}): Promise<string> {
    return this.connected().connection.request(path, { timeoutSeconds: this.timeoutSeconds(), ...request });
  }

  /** On a new connection, so that the server must show its certificate now. */
  async handshake(timeoutSeconds: number): Promise<void> {
    const connection = new Connection(this.route());
    await connection.request("/version", { timeoutSeconds }).finally(() => connection.close());
  }

  /** As `Connection.watch`. It returns at once if the kind does not exist. */
  async watch({ resource, namespace, name }: Watched, signal: AbortSignal, onChange: () => void): Promise<void> {
    const served = await this.find(resource);
    if (!served) return;
    const query = { fieldSelector: name && `metadata.name=${name}` };
    await this.connected().connection.watch(pathOf(served, namespace), query, signal, onChange);
  }

  private async listKind<T>(resource: string, filter: ListFilter): Promise<T[]> {
    const served = await this.find(resource);
    if (!served) return [];
    const { namespace, selector: labelSelector, fieldSelector, metadataOnly } = filter;
    const headers = metadataOnly ? metadataAs("PartialObjectMetadataList") : undefined;
    const items: T[] = [];
    let page: Page | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: page?.metadata.continue };
      page = await this.json<Page>(pathOf(served, namespace), { query, headers }).catch(unlessNotFound);
      if (!page) this.connected().discovery.forget(served);
      items.push(...(page?.items ?? []).map((item) => plain<T>(served, item, filter.managedFields)));
    } while (page?.metadata.continue);
    return items;
  }

  private async json<T>(path: string, request?: ApiRequest): Promise<T> {
    return JSON.parse(await this.request(path, request)) as T;
  }

  private find(resource: string, apiVersion?: string): Promise<ApiResource | undefined> {
    return this.connected().discovery.find(resource, apiVersion, this.timeoutSeconds());
  }

  private async require({ resource }: ObjectRef, apiVersion?: string): Promise<ApiResource> {
    const served = await this.find(resource, apiVersion);
    if (served) return served;
    throw new ApiError(404, `it does not serve the kind ${resource}${apiVersion ? ` in ${apiVersion}` : ""}`);
  }

  private connected(): Server {
    if (this.server) return this.server;
    const route = this.route();
    const key = JSON.stringify(route);
    const connection = new Connection(route);
    this.server = servers.get(key) ?? { connection, discovery: new Discovery(connection) };
    servers.set(key, this.server);
    return this.server;
  }
}
