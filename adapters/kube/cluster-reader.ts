import type { Live } from "../../model/verdicts/health/live";
import { resourceOf, type ObjectRef } from "../../model/phase/kube-object";
import { filterFlags, type Kubectl, type ListFilter } from "./kubectl";

const DEFAULT_TIMEOUT_SECONDS = 30;
/** kubectl asks for each name in turn, and soon at five a second. Past this many, their whole kind is listed. */
const MOST_BY_NAME = 24;

/** Phases are probed at the same time, and many ask the same question, such as the list of nodes. */
const inFlight = new Map<string, Promise<Live[] | undefined>>();

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

function isNamedBy({ resource, namespace, name }: ObjectRef, object: Live): boolean {
  const { metadata } = object;
  return metadata.name === name && (metadata.namespace ?? namespace) === namespace && resourceOf(object) === resource;
}

/** Reads with few kubectl calls: each costs a tenth of a second of CPU, whatever it fetches. It keeps nothing. */
export class ClusterReader {
  private batch?: { readonly refs: ObjectRef[]; readonly found: Promise<Map<ObjectRef, Live | undefined>> };

  constructor(
    readonly kubectl: Kubectl,
    private readonly timeoutSeconds: () => number = () => DEFAULT_TIMEOUT_SECONDS,
  ) {}

  /** `undefined` if the object or its kind is absent. Those asked in one turn of the event loop are read together. */
  async get<T extends Live = Live>(ref: ObjectRef): Promise<T | undefined> {
    if (!this.batch) {
      const refs: ObjectRef[] = [];
      const found = new Promise((resolve) => setImmediate(resolve)).then(() => {
        this.batch = undefined;
        return this.readBatch(refs);
      });
      this.batch = { refs, found };
    }
    this.batch.refs.push(ref);
    return (await this.batch.found).get(ref) as T | undefined;
  }

  /** Kinds that the cluster does not know have no objects. */
  async list<T extends Live = Live>(resources: readonly string[], filter: ListFilter = {}): Promise<T[]> {
    if (resources.length === 0) return [];
    const items = await this.read([resources.join(","), ...filterFlags(filter)]);
    if (items || resources.length === 1) return [...(items ?? [])] as T[];
    return (await Promise.all(resources.map((resource) => this.list<T>([resource], filter)))).flat();
  }

  private async readBatch(refs: readonly ObjectRef[]): Promise<Map<ObjectRef, Live | undefined>> {
    // Cluster-wide objects ride along with a namespace's call.
    const anyNamespace = refs.find(({ namespace }) => namespace)?.namespace ?? "default";
    const groups = [...groupBy(refs, ({ namespace }) => namespace ?? anyNamespace)];
    return new Map((await Promise.all(groups.map(([namespace, group]) => this.readNamed(namespace, group)))).flat());
  }

  private async readNamed(namespace: string, refs: readonly ObjectRef[]): Promise<[ObjectRef, Live | undefined][]> {
    const byKind = [...groupBy(refs, ({ resource }) => resource).values()];
    const names = new Set(refs.map(({ resource, name }) => `${resource}/${name}`));
    if (names.size > MOST_BY_NAME && byKind.length > 1) return this.readByKind(namespace, byKind);
    const asked = names.size > MOST_BY_NAME ? [refs[0]?.resource ?? ""] : [...names];
    const items = await this.read([...asked, "-n", namespace, "--ignore-not-found"]);
    if (byKind.length === 1) return refs.map((ref) => [ref, items?.find(({ metadata }) => metadata.name === ref.name)]);
    if (items?.every((item) => refs.some((ref) => isNamedBy(ref, item)))) {
      return refs.map((ref) => [ref, items.find((item) => isNamedBy(ref, item))]);
    }
    // One kind is unknown, which fails the whole call, or goes by a plural or a short name.
    return this.readByKind(namespace, byKind);
  }

  private async readByKind(namespace: string, kinds: readonly ObjectRef[][]): Promise<[ObjectRef, Live | undefined][]> {
    return (await Promise.all(kinds.map((group) => this.readNamed(namespace, group)))).flat();
  }

  private read(args: readonly string[]): Promise<Live[] | undefined> {
    const key = JSON.stringify([this.kubectl.target, args]);
    const reading = inFlight.get(key) ?? this.call(args).finally(() => inFlight.delete(key));
    inFlight.set(key, reading);
    return reading;
  }

  private async call(args: readonly string[]): Promise<Live[] | undefined> {
    const text = await this.kubectl.read(args, this.timeoutSeconds());
    if (text === undefined) return undefined;
    const document = JSON.parse(text || '{"items":[]}') as Live & { items?: Live[] };
    return document.items ?? [document];
  }
}
