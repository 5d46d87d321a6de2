// Decides what a chart mounts. While nothing that it depends on has changed, its last render is played again.
// Otherwise it is installed or upgraded, with the draws that it had.
import { digestOf } from "../../../model/common/digest";
import { NestorError } from "../../../model/common/errors";
import { storedForm } from "../../../model/common/stored-form";
import { holds } from "../../../model/engine/drift";
import { PHASE_LABEL, refOf, resourceOf, type KubeObject } from "../../../model/phase/kube-object";
import { groupOf } from "../../../model/phase/perimeter";
import { KEEP } from "../../../model/phase/releases";
import { chooseDraws, isFree, type Draw } from "../../../model/upstream/charts/draws";
import { heldPins, pinsFor, withPins } from "../../../model/upstream/charts/pins";
import { isHook } from "../../../model/upstream/charts/hooks";
import { builtInKinds, definedKinds, distinctKinds, kindKey, type ApiKind } from "../../../model/upstream/charts/kinds";
import { asItWillBe, isOwn, matching, withoutStatus } from "../../../model/upstream/charts/lookups";
import * as records from "../../../model/upstream/charts/release-record";
import type { Lookup, RecordData, ReleaseRecord } from "../../../model/upstream/charts/release-record";
import { fieldAt, isCrd, mapStrings, stringsIn } from "../../../model/upstream/objects";
import * as values from "../../../model/upstream/secret-values";
import { inScratchFolder } from "../../system/files";
import { Renderer, unlessUnrendered, type Chart, type Conditions, type Rendered } from "./render";

export interface ClusterReader {
  readonly kinds: readonly ApiKind[];
  /** One object or none, or all that match if no name is given. */
  lookUp(lookup: Lookup): Promise<KubeObject[]>;
}

/** What the stack and its cluster hold of a release. */
export interface ReleaseSite {
  readonly kubernetesVersion: string;
  /** The objects of the phases that come before it. */
  readonly needed: readonly KubeObject[];
  /** Absent if there is none yet, or if it does not answer. */
  readonly cluster?: ClusterReader;
  readonly record?: RecordData;
  /** `ready` once its phase has passed its gate. */
  readonly status?: "ready" | "retired" | "taken-over";
  /** The objects that state has for its phase, with their secrets. */
  mounted(): Promise<readonly KubeObject[]>;
}

export interface ChartRelease {
  /** With their secrets marked. */
  readonly objects: readonly KubeObject[];
  /** Those of `crds/`, but for the ones that someone else has installed. */
  readonly crds: readonly KubeObject[];
  readonly record: ReleaseRecord;
  /** The Secret that holds the record. */
  readonly secret: KubeObject;
}

interface Revision {
  readonly record: ReleaseRecord;
  readonly rendered: Rendered;
}

const LONG_AGO = "2001-02-03T04:05:06Z";
const nothingKept = (): undefined => undefined;
const withoutNulls = (data: unknown): string => JSON.stringify(data, (_, value: unknown) => value ?? undefined);
const lookupOf = ({ apiVersion, kind, metadata }: KubeObject): Lookup => [
  apiVersion,
  kind,
  metadata.namespace ?? "",
  metadata.name,
];

class Releaser {
  private readonly answers = new Map<string, Promise<KubeObject[]>>();

  constructor(
    private readonly renderer: Renderer,
    private readonly site: ReleaseSite,
  ) {}

  async release(): Promise<ChartRelease> {
    const { site, renderer } = this;
    const stored = site.record && records.unpackRecord(site.record);
    const last = stored ?? (await this.asMounted());
    // An install that failed is tried again as an install.
    const isMounted =
      site.status === "ready" ? last !== undefined : site.status === "taken-over" && last?.revision !== 1;
    const hasVanished = (isMounted || last !== undefined) && (await this.hasVanished(last));
    const isInstalled = isMounted && !hasVanished;
    // Its hooks have to finish what is made again, as one that gives a webhook its CA does.
    const isGone = hasVanished || site.status === "retired";
    const replayed = last?.inputs === renderer.inputsDigest() && !isGone ? await this.replay(last) : undefined;
    const { record, rendered } =
      last && replayed
        ? { record: last, rendered: replayed }
        : await this.revise(isInstalled ? (last?.revision ?? 1) + 1 : 1, last);
    const { namespace, release, origin } = renderer.chart;
    // Two machines may compress the same record otherwise.
    const data = (record === stored && site.record) || records.packRecord(record, rendered.notes, origin);
    const all = values.withSecretsMarked(withPins(rendered.objects, record.pins), (text) =>
      record.secrets.includes(digestOf(text)),
    );
    const isOfCrds = (object: KubeObject): boolean => isCrd(object) && rendered.crds.includes(object.metadata.name);
    return {
      objects: all.filter((object) => !isHook(object) && !isOfCrds(object)),
      crds: all
        .filter((object) => isOfCrds(object) && !record.foreignCrds.includes(object.metadata.name))
        // Helm never deletes these.
        .map((crd) => ({
          ...crd,
          metadata: { ...crd.metadata, annotations: { ...crd.metadata.annotations, ...KEEP } },
        })),
      record,
      secret: records.recordObject(records.recordRef(namespace, release), data),
    };
  }

  /** As under Helm, a release goes with its namespace. */
  private async hasVanished(last: ReleaseRecord | undefined): Promise<boolean> {
    const { namespace } = this.renderer.chart;
    if (!this.site.cluster || (last && !last.objects.some((ref) => ref.namespace === namespace))) return false;
    return (await this.live(["v1", "Namespace", "", namespace])).length === 0;
  }

  private live(lookup: Lookup): Promise<KubeObject[]> {
    const key = JSON.stringify(lookup);
    const answer = this.answers.get(key) ?? this.site.cluster?.lookUp(lookup) ?? Promise.resolve([]);
    this.answers.set(key, answer);
    return answer;
  }

  /** The cluster as it will be once the needed phases are mounted. While it does not answer, as it was last seen. */
  private async lookUp(lookup: Lookup, last: ReleaseRecord | undefined): Promise<unknown> {
    const { cluster, needed } = this.site;
    const recorded = last?.lookups[JSON.stringify(lookup)];
    if (!cluster && recorded) return recorded;
    const found = cluster ? await this.live(lookup) : matching(await this.site.mounted(), lookup);
    const all = asItWillBe(found, matching(needed, lookup)).filter((object) => !records.isRecord(object));
    return lookup[3] ? all[0] : all;
  }

  /** Undefined if it now comes out otherwise. What the release itself has put on the cluster makes no difference. */
  private async replay(last: ReleaseRecord): Promise<Rendered | undefined> {
    const { cluster, needed, kubernetesVersion } = this.site;
    const { namespace } = this.renderer.chart;
    const ownCrds = [
      ...last.objects.filter(({ resource }) => resource.startsWith("customresource")).map(({ name }) => name),
    ];
    const ownGroups = new Set(
      [...ownCrds, ...(await this.renderer.crds()).map(({ metadata }) => metadata.name)].map(groupOf),
    );
    const served = new Set(cluster?.kinds.map(kindKey));
    const remains = (kind: ApiKind): boolean =>
      !cluster || served.has(kindKey(kind)) || ownGroups.has(groupOf(resourceOf(kind)));
    const lookUp = async (lookup: Lookup): Promise<unknown> => {
      const isOwnCrd = lookup[1] === "CustomResourceDefinition" && ownGroups.has(groupOf(lookup[3]));
      return isOwnCrd || isOwn(last, namespace, lookup)
        ? last.lookups[JSON.stringify(lookup)]
        : this.lookUp(lookup, last);
    };
    const kinds = distinctKinds([...last.kinds.filter(remains), ...definedKinds(needed)]);
    const { revision, time, draws } = last;
    const rendered = await this.renderer
      .render({ kubernetesVersion, kinds, lookUp, revision, time, drawn: ({ key }) => draws[key] })
      .catch(unlessUnrendered);
    return rendered?.digest === last.output ? rendered : undefined;
  }

  /** A record for a release that an earlier nestor has mounted, which rendered it as an install with no cluster. */
  private async asMounted(): Promise<ReleaseRecord | undefined> {
    const mounted = this.site.status === "ready" ? await this.site.mounted() : [];
    if (mounted.length === 0) return undefined;
    const revision = await this.revise(1, undefined, async () => undefined).catch(unlessUnrendered);
    if (!revision) return undefined;
    const { rendered, record } = revision;
    const namesakeOf = (object: KubeObject): KubeObject | undefined => matching(mounted, lookupOf(object))[0];
    const isMounted = (object: KubeObject): boolean =>
      [object, storedForm(object)].some((form) => holds(namesakeOf(object), JSON.parse(withoutNulls(form))));
    const objects = withPins(rendered.objects, record.pins).filter((it) => !isHook(it) && !isCrd(it));
    if (!objects.some(namesakeOf)) return undefined;
    // Where the topology has changed since, an upgrade follows.
    return { ...record, wasMounted: true, inputs: objects.every(isMounted) ? record.inputs : "" };
  }

  private async revise(
    revision: number,
    last: ReleaseRecord | undefined,
    lookUp: Conditions["lookUp"] = (lookup) => this.lookUp(lookup, last),
  ): Promise<Revision> {
    const { renderer, site } = this;
    const { kubernetesVersion, cluster, needed } = site;
    const served = [...(cluster?.kinds ?? last?.kinds ?? builtInKinds(kubernetesVersion)), ...definedKinds(needed)];
    const time = new Date().toISOString().replace(/\.\d+/, "");
    // Helm installs `crds/` before it renders.
    const offered = distinctKinds([...served, ...definedKinds(await renderer.crds())]);
    const trace = await renderer.render({
      kubernetesVersion,
      kinds: offered,
      lookUp,
      revision,
      time,
      drawn: nothingKept,
    });
    const crds = trace.objects.filter((object) => isCrd(object) && trace.crds.includes(object.metadata.name));
    const kinds = distinctKinds([...served, ...definedKinds(crds)]);
    const conditions = { kubernetesVersion, kinds, lookUp, revision, time };

    const existing = trace.draws.length > 0 || !last ? await this.existing(trace.objects, last) : [];
    const drawsOf = ({ draws }: Rendered): Record<string, string> =>
      Object.fromEntries(draws.map(({ key, value }) => [key, value]));
    const redrawn = async (again: readonly Draw[]): Promise<readonly KubeObject[]> => {
      const others = drawsOf({ ...trace, draws: trace.draws.filter((draw) => !again.includes(draw)) });
      return (await renderer.render({ ...conditions, kinds: offered, drawn: ({ key }) => others[key] })).objects;
    };
    const { calls, landings, recovered } = await chooseDraws({ ...trace, redrawn }, last?.draws ?? {}, existing);
    const derived = { ...drawsOf(trace), ...last?.draws };
    const drawn: Conditions["drawn"] = ({ key, name }) => (isFree(name) ? calls : derived)[key];
    const isFinal = kinds.length === offered.length && trace.draws.every((draw) => drawn(draw) === draw.value);
    const rendered = isFinal ? trace : await renderer.render({ ...conditions, drawn });

    let pins = heldPins(last?.pins ?? [], rendered.objects);
    if (!last && existing.length > 0) {
      const other = await renderer.render({ ...conditions, time: LONG_AGO, drawn: ({ key }) => recovered[key] });
      pins = pinsFor(rendered.objects, other.objects, existing);
    }
    const objects = withPins(rendered.objects, pins);
    const inputs = renderer.inputsDigest();
    const record: ReleaseRecord = {
      format: 1,
      id: digestOf([last?.id, revision, inputs, kubernetesVersion, kinds, withoutStatus(rendered.lookups)]),
      ...{ revision, inputs, output: rendered.digest, time, kinds, lookups: rendered.lookups, pins },
      draws: { ...last?.draws, ...landings, ...drawsOf(rendered) },
      secrets: (await this.secretTexts({ ...rendered, objects }, conditions)).map((text) => digestOf(text)),
      foreignCrds: await this.foreignCrds(crds, last),
      objects: objects
        .filter((it) => !isHook(it) && !(isCrd(it) && rendered.crds.includes(it.metadata.name)))
        .map(refOf),
      hooks: objects.filter(isHook),
    };
    return { record, rendered };
  }

  /** The objects that may hold what was drawn before, by nestor or by Helm. State has what was declared. */
  private async existing(objects: readonly KubeObject[], last: ReleaseRecord | undefined): Promise<KubeObject[]> {
    const mounted = last ? [] : await this.site.mounted();
    const found = objects
      .filter((object) => !isCrd(object) || fieldAt(object, "spec", "conversion", "webhook"))
      .map(async (object) => {
        const declared = matching(mounted, lookupOf(object));
        return declared.length > 0 ? declared : this.live(lookupOf(object));
      });
    return (await Promise.all(found)).flat();
  }

  private async foreignCrds(crds: readonly KubeObject[], last: ReleaseRecord | undefined): Promise<readonly string[]> {
    if (!this.site.cluster) return last?.foreignCrds ?? [];
    const live = (await Promise.all(crds.map((crd) => this.live(lookupOf(crd))))).flat();
    return live.filter(({ metadata }) => !metadata.labels?.[PHASE_LABEL]).map(({ metadata }) => metadata.name);
  }

  /** A chart may encode, join or hash a secret, so whatever comes out otherwise with other secrets is one too. */
  private async secretTexts(rendered: Rendered, conditions: Omit<Conditions, "drawn">): Promise<string[]> {
    const { objects, draws, lookups } = rendered;
    const { secrets, secretFiles = {}, origin } = this.renderer.chart;
    for (const [value, secret] of Object.entries(secrets)) {
      if (typeof secret === "string" || values.holdsInBase64(objects, secret)) continue;
      throw new NestorError(
        `${origin} does not put the binary secret ${value} through b64enc, so it would not arrive byte for byte. ` +
          `Save ${secretFiles[value]?.file} as UTF-8 if it is text, or else in base64 if the chart takes that.`,
      );
    }
    const given = Object.values(secrets).map((one) => (typeof one === "string" ? one : one.toString("base64")));
    const decoys = Object.fromEntries(Object.entries(secrets).map(([value, one]) => [value, values.decoyOf(one)]));
    const render = (lookUp: Conditions["lookUp"]): Promise<Rendered | undefined> =>
      this.renderer
        .render({ ...conditions, lookUp, time: LONG_AGO, secrets: decoys, drawn: nothingKept })
        .catch(unlessUnrendered);
    const others = values.secretsIn(draws, lookups);
    // A chart that parses a secret, such as a key, may fail on its decoy. A text is then secret if it holds one.
    if (given.length + others.length + draws.length === 0) return [];
    const decoyed =
      (await render(async (lookup) => values.withDecoys(await conditions.lookUp(lookup))))?.objects ??
      (await render(conditions.lookUp).then((other) =>
        values.withoutSecrets(other?.objects ?? objects, other ? others : [...given, ...others]),
      ));
    const [shape, decoyedShape] = [objects, decoyed].map((all) => JSON.stringify(mapStrings(all, () => "")));
    if (given.length > 0 && shape !== decoyedShape && !draws.some(({ name }) => name === "randInt"))
      throw new NestorError(
        `${origin} turns a secret into a number or a key, which state would hold in clear. Have it quoted.`,
      );
    const plain = new Set(stringsIn(decoyed));
    return [...new Set(stringsIn(objects))].filter((text) => !plain.has(text));
  }
}

export function releaseOf(chart: Chart, site: ReleaseSite): Promise<ChartRelease> {
  return inScratchFolder((folder) => new Releaser(new Renderer(chart, folder), site).release());
}
