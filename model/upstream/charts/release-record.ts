// What a chart's last install or upgrade saw and drew. It is a Secret of the phase, so it is encrypted in state, and
// it is on the cluster as Helm's own record would be.
import { gunzipSync, gzipSync } from "node:zlib";
import { digestOf } from "../../common/digest";
import { NestorError } from "../../common/errors";
import { refOf, type KubeObject, type ObjectRef } from "../../phase/kube-object";
import { revealedText, secretText } from "../../phase/placeholders";
import { fieldAt, mapStrings } from "../objects";
import type { Draws } from "./draws";
import type { ApiKind } from "./kinds";
import type { Pin } from "./pins";

/** The arguments of `lookup`. Without a name, it lists. */
export type Lookup = readonly [apiVersion: string, kind: string, namespace: string, name: string];

export interface ReleaseRecord {
  readonly format: 1;
  /** Of all that went into the render but its new draws, so a preview and the `up` after it have the same. */
  readonly id: string;
  /** 1 for an install. */
  readonly revision: number;
  /** The release was found mounted, so this revision runs no hook. */
  readonly wasMounted?: true;
  /** Digests of the chart with its values, and of what it rendered. */
  readonly inputs: string;
  readonly output: string;
  readonly time: string;
  readonly kinds: readonly ApiKind[];
  /** By the JSON of each `Lookup`. What was not there is null. */
  readonly lookups: Readonly<Record<string, unknown>>;
  readonly draws: Draws;
  readonly pins: readonly Pin[];
  /** The digest of each text that depends on a secret or a draw. */
  readonly secrets: readonly string[];
  /** The CRDs of `crds/` that someone else had installed. */
  readonly foreignCrds: readonly string[];
  /** All but its hooks and its `crds/`. */
  readonly objects: readonly ObjectRef[];
  readonly hooks: readonly KubeObject[];
}

const PREFIX = "nestor.release.";
const DIGEST = "nestor/release";
/** A Secret holds 1 MiB. */
const MOST_BYTES = 1_000_000;

/** Outside the release's namespace, since that may be deleted, and its tenants must not read what the chart looked up. */
export function recordRef(namespace: string, release: string): Required<ObjectRef> {
  return { resource: "secret", namespace: "kube-system", name: `${PREFIX}${namespace}.${release}` };
}

export const isRecord = ({ kind, metadata }: KubeObject): boolean =>
  kind === "Secret" && metadata.name.startsWith(PREFIX);

/** In base64, as the API has it. */
export type RecordData = Readonly<{ release: string; notes?: string }>;

export function packRecord(record: ReleaseRecord, notes: string, origin: string): RecordData {
  const release = gzipSync(JSON.stringify(record));
  if (release.length + notes.length > MOST_BYTES)
    throw new NestorError(
      `${origin} has over 1 MB of hooks and lookups, once compressed. Turn some off in its values.`,
    );
  return { release: release.toString("base64"), ...(notes && { notes: Buffer.from(notes).toString("base64") }) };
}

export function unpackRecord({ release }: RecordData): ReleaseRecord {
  const record = JSON.parse(gunzipSync(Buffer.from(release, "base64")).toString()) as ReleaseRecord;
  if (record.format === 1) return record;
  throw new NestorError(`A chart was last mounted by a newer nestor, in format ${record.format}. Upgrade nestor.`);
}

export function recordObject({ namespace, name }: ObjectRef, { release, notes }: RecordData): KubeObject {
  const metadata = { namespace, name, annotations: { [DIGEST]: digestOf(release) } };
  const data = { release: secretText(release), ...(notes && { notes: secretText(notes) }) };
  return { apiVersion: "v1", kind: "Secret", metadata, type: "nestor/release", data };
}

/** An earlier record's Secret, as a plan has it, with the draws that a later one added: data may be locked with those. */
export function withLaterDraws(earlier: KubeObject, later: KubeObject): KubeObject {
  const [data, newer] = [earlier, later].map((it) => mapStrings(it.data, revealedText)) as [RecordData, RecordData];
  const record = unpackRecord(data);
  const draws = { ...unpackRecord(newer).draws, ...record.draws };
  return recordObject(refOf(earlier), { ...data, ...packRecord({ ...record, draws }, "", "The chart") });
}

/** State has this in the clear, so it tells without the passphrase whether the cluster's copy is the same. */
export function recordDigest(secret: unknown): unknown {
  return fieldAt(secret, "metadata", "annotations", DIGEST);
}

/** Undefined if there is no Secret, or if it was edited. */
export function dataOf(secret: KubeObject | undefined): RecordData | undefined {
  const data = secret?.data as RecordData | undefined;
  return data?.release && digestOf(data.release) === recordDigest(secret) ? data : undefined;
}
