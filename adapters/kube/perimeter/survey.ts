import type { Live } from "../../../model/verdicts/health/live";
import { PHASE_LABEL, refOf, type ObjectRef } from "../../../model/phase/kube-object";
import { CRD, groupOf, STORAGE_CLASS, type PhaseFootprint } from "../../../model/phase/perimeter";
import type { Perimeter } from "../../../model/phase";
import type { KubeClient } from "../client";
import type { LiveClaim, LiveVolume } from "../../../model/phase/live-objects";

const BUCKET_CLAIM = "objectbucketclaim.objectbucket.io";

/** Finds what lies in a phase's perimeter now, and tells its own from the rest. */
export class Survey {
  constructor(
    readonly client: KubeClient,
    private readonly phase: string,
    private readonly perimeter: Perimeter,
  ) {}

  readonly isOwn = ({ metadata }: Live): boolean => metadata.labels?.[PHASE_LABEL] === this.phase;

  async existing(refs: readonly ObjectRef[]): Promise<Live[]> {
    return (await Promise.all(refs.map((ref) => this.client.get(ref)))).filter((object) => object !== undefined);
  }

  namespaces(): Promise<Live[]> {
    return this.existing((this.perimeter.namespaces ?? []).map((name) => ({ resource: "namespace", name })));
  }

  /** The perimeter's CRDs. Another phase may have some in its groups. Without their schemas, which weigh megabytes. */
  async definitions(): Promise<Live[]> {
    const { crdGroups = [], crds = [] } = this.perimeter;
    if (crdGroups.length + crds.length === 0) return [];
    const all = await this.client.list<Live>(CRD, { metadataOnly: true });
    return all.filter((crd) => {
      const { name, labels } = crd.metadata;
      return crds.includes(name) || (crdGroups.includes(groupOf(name)) && (!labels?.[PHASE_LABEL] || this.isOwn(crd)));
    });
  }

  /** Objects of the declared kinds that carry the phase's label. */
  async labelled(wanted: (resource: string) => boolean = () => true): Promise<Live[]> {
    const { labelled = [], storageClasses = [] } = this.perimeter;
    const kinds = [...labelled.map(({ resource }) => resource), ...(storageClasses.length > 0 ? [STORAGE_CLASS] : [])];
    const found = await this.client.list([...new Set(kinds)].filter(wanted), {
      selector: `${PHASE_LABEL}=${this.phase}`,
    });
    return found.filter((object) => {
      const { resource, namespace } = refOf(object);
      const entries = labelled.filter((entry) => entry.resource === resource);
      return entries.length === 0 || entries.some((entry) => (entry.namespace ?? namespace) === namespace);
    });
  }

  /** A name that is gone may have left volumes behind, so only another's are left out. */
  private async notForeign(resource: string, names: readonly string[] = []): Promise<Set<string | undefined>> {
    const found = await this.existing(names.map((name) => ({ resource, name })));
    const foreign = found.filter((object) => !this.isOwn(object)).map(({ metadata }) => metadata.name);
    return new Set(names.filter((name) => !foreign.includes(name)));
  }

  /** The claims of volumes and buckets on the phase's storage classes, in any namespace. */
  async claims(): Promise<LiveClaim[]> {
    const classes = await this.notForeign(STORAGE_CLASS, this.perimeter.storageClasses);
    if (classes.size === 0) return [];
    const claims = await this.client.list<LiveClaim>(["persistentvolumeclaim", BUCKET_CLAIM]);
    return claims.filter(({ spec }) => classes.has(spec?.storageClassName));
  }

  /** The volumes of the phase's storage classes and, if asked, of the claims in its namespaces. */
  async volumes({ ofNamespaces }: { ofNamespaces: boolean }): Promise<LiveVolume[]> {
    const [classes, namespaces] = await Promise.all([
      this.notForeign(STORAGE_CLASS, this.perimeter.storageClasses),
      this.notForeign("namespace", ofNamespaces ? this.perimeter.namespaces : []),
    ]);
    if (classes.size + namespaces.size === 0) return [];
    const volumes = await this.client.list<LiveVolume>(["persistentvolume"]);
    return volumes.filter(
      ({ spec }) => classes.has(spec?.storageClassName) || namespaces.has(spec?.claimRef?.namespace),
    );
  }

  /** Its namespaces, CRDs and labelled objects. */
  async ownObjects(): Promise<Live[]> {
    return (await Promise.all([this.labelled(), this.namespaces(), this.definitions()])).flat().filter(this.isOwn);
  }
}

/** What exists in the phase's footprint and belongs to no phase. */
export async function unowned(
  client: KubeClient,
  phase: string,
  { perimeter, outside }: PhaseFootprint,
): Promise<ObjectRef[]> {
  const survey = new Survey(client, phase, perimeter);
  const found = await Promise.all([survey.namespaces(), survey.definitions(), survey.existing(outside)]);
  const refs = found
    .flat()
    .filter(({ metadata }) => !metadata.labels?.[PHASE_LABEL])
    .map(refOf);
  return [...new Map(refs.map((ref) => [JSON.stringify(ref), ref])).values()];
}

/** From here on the phase updates these objects as its own. */
export async function handOver(client: KubeClient, phase: string, refs: readonly ObjectRef[]): Promise<void> {
  for (const ref of refs) await client.patch(ref, { metadata: { labels: { [PHASE_LABEL]: phase } } });
}
