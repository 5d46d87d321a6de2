// Which path serves a kind, from the API's own discovery documents.
import { unlessNotFound, type Connection } from "./connection";

export interface ApiResource {
  readonly apiVersion: string;
  readonly kind: string;
  /** The plural, as paths have it. */
  readonly name: string;
  readonly singularName?: string;
  readonly shortNames?: readonly string[];
  readonly namespaced: boolean;
  readonly verbs: readonly string[];
}

interface ApiGroup {
  readonly preferredVersion: { readonly groupVersion: string };
  readonly versions: readonly { readonly groupVersion: string }[];
}

export function versionPath(apiVersion: string): string {
  return apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

function isCalled(wanted: string, { kind, name, singularName, shortNames = [] }: ApiResource): boolean {
  return [kind.toLowerCase(), name, singularName, ...shortNames].includes(wanted);
}

/** A kind is absent only if the API says so. A document that can't be read is an error. */
export class Discovery {
  /** Only kinds that exist are kept, since a CRD may come at any time. */
  private readonly known = new Map<string, ApiResource>();
  private readonly reading = new Map<string, Promise<unknown>>();

  constructor(private readonly connection: Connection) {}

  /** `resource` is as kubectl takes it. Without `apiVersion`, the version that the server prefers is used. */
  async find(resource: string, apiVersion?: string, timeoutSeconds?: number): Promise<ApiResource | undefined> {
    const key = `${resource} ${apiVersion}`;
    const found = this.known.get(key) ?? (await this.search(resource.toLowerCase(), apiVersion, timeoutSeconds));
    if (found) this.known.set(key, found);
    return found;
  }

  /** For when a path that it gave is no longer served. */
  forget(resource: ApiResource): void {
    for (const [key, known] of this.known) if (known === resource) this.known.delete(key);
  }

  /** Every kind, but those of aggregated APIs that are down. */
  async all(): Promise<ApiResource[]> {
    const groups = (await this.read<{ groups: ApiGroup[] }>("/apis"))?.groups ?? [];
    const lists = groups.map((group) => this.inGroup(group).catch(() => []));
    return (await Promise.all([this.inVersion("v1"), ...lists])).flat();
  }

  private async search(resource: string, apiVersion?: string, seconds?: number): Promise<ApiResource | undefined> {
    const [name = "", ...rest] = resource.split(".");
    const among = (list: readonly ApiResource[]): ApiResource | undefined => list.find((it) => isCalled(name, it));
    const version =
      apiVersion ?? (/^v\d+((alpha|beta)\d+)?$/.test(rest[0] ?? "") && `${rest.slice(1).join(".")}/${rest[0]}`);
    if (version) return among(await this.inVersion(version.replace(/^\//, ""), seconds));
    if (rest.length > 0) {
      const group = await this.read<ApiGroup>(`/apis/${rest.join(".")}`, seconds);
      return group && among(await this.inGroup(group, seconds));
    }
    const core = among(await this.inVersion("v1", seconds));
    if (core) return core;
    const groups = (await this.read<{ groups: ApiGroup[] }>("/apis", seconds))?.groups ?? [];
    const lists = await Promise.allSettled(groups.map((group) => this.inGroup(group, seconds)));
    const found = among(lists.flatMap((list) => (list.status === "fulfilled" ? list.value : [])));
    for (const list of lists) if (!found && list.status === "rejected") throw list.reason;
    return found;
  }

  /** Each kind once, in the preferred version if that has it. */
  private async inGroup({ preferredVersion, versions }: ApiGroup, seconds?: number): Promise<ApiResource[]> {
    const names = new Set([preferredVersion, ...versions].map(({ groupVersion }) => groupVersion));
    const all = (await Promise.all([...names].map((version) => this.inVersion(version, seconds)))).flat();
    return all.filter((resource) => all.find(({ name }) => name === resource.name) === resource);
  }

  private async inVersion(apiVersion: string, seconds?: number): Promise<ApiResource[]> {
    const list = await this.read<{ resources: ApiResource[] | null }>(versionPath(apiVersion), seconds);
    return (list?.resources ?? []).filter(({ name }) => !name.includes("/")).map((it) => ({ ...it, apiVersion }));
  }

  /** Those who ask at the same time share one request. */
  private read<T>(path: string, timeoutSeconds?: number): Promise<T | undefined> {
    const reading =
      this.reading.get(path) ??
      this.connection
        .request(path, { timeoutSeconds })
        .then((text): unknown => JSON.parse(text), unlessNotFound)
        .finally(() => this.reading.delete(path));
    this.reading.set(path, reading);
    return reading as Promise<T | undefined>;
  }
}
