// Asks the API server what applying an object would do, and sees to it that the provider's update does just that.
import { isDeepStrictEqual } from "node:util";
import { NestorError } from "../../model/common/errors";
import type { FieldChange } from "../../model/engine/diff";
import { withHandEditsGivenUp, withHandEditsKept, type ManagedFields } from "../../model/engine/field-owners";
import { needsReplacement } from "../../model/engine/immutable";
import {
  areBesideHandEdits,
  changesTo,
  changesWithinDeclared,
  handEdits,
  SEARCHABLE_LENGTH,
  type LiveObject,
  type Versions,
} from "../../model/engine/object-review";
import { describeRef, refOf, type KubeObject } from "../../model/phase/kube-object";
import type { KubeClient } from "./client";
import { ApiError } from "./connection";

const [CONFLICT, SERVER_ERROR] = [409, 500];
/** What a second copy is refused for, and a replacement is not: a port, an address, a quota or being the default. */
const HELD_BY_THE_LIVE_ONE = /already (allocated|exists|marked)|exceeded quota/;
const TRIES = 5;
/** A Job's name goes into a label, of 63 characters at most. */
const STEM_LENGTH = 40;

export interface Forecast {
  readonly changes: readonly FieldChange[];
  /** What was added by hand, and stays. */
  readonly kept: readonly FieldChange[];
  /** The provider's own dry run would fail, though its real run will not. */
  readonly skipsDryRun?: boolean;
  /** Why the API server refuses the object as things stand. */
  readonly obstacle?: string;
  /** What the live object's managedFields must be before the provider updates it. */
  owners(entries: readonly ManagedFields[]): readonly ManagedFields[];
}

function dryRun(client: KubeClient, object: KubeObject, fieldManager: string): Promise<LiveObject | ApiError> {
  return client.apply(object, { fieldManager, dryRun: true, managedFields: true }).catch((error: unknown) => {
    if (error instanceof ApiError) return error;
    throw error;
  });
}

function quotes({ message }: ApiError, secret: string): boolean {
  const inQuotes = JSON.stringify(secret);
  return message.includes(secret.length < SEARCHABLE_LENGTH ? inQuotes : inQuotes.slice(1, -1));
}

/** The API server's message may quote a value, whole or in part. */
function causeOf({ status, fields, message }: ApiError, { secrets }: Versions): string {
  if (secrets.length === 0) return message;
  const named = fields.length > 0 ? ` about ${[...new Set(fields)].join(", ")}` : "";
  return `the cluster's API answers ${status}${named}, in words that are left out as the object holds a secret`;
}

/** The live object stands in the way: one of its fields is immutable, or an edit by hand clashes with what is declared. */
async function pastObstacle(client: KubeClient, versions: Versions, obstacle: ApiError): Promise<Forecast | undefined> {
  const { declared, manager } = versions;
  const name = `${declared.metadata.name.slice(0, STEM_LENGTH).replace(/[.-]+$/, "")}-dry-run`;
  const anew = await dryRun(client, { ...declared, metadata: { ...declared.metadata, name } }, manager);
  const added = handEdits(versions, []);
  const changes = changesWithinDeclared(versions, anew instanceof ApiError ? declared : anew, added);
  // An edit by hand is no reason for the engine to replace the object.
  const replaces = needsReplacement(
    declared,
    changes.flatMap(({ path }) => (added.some((edit) => edit.path === path) ? [] : path)),
  );
  if (anew instanceof ApiError && !HELD_BY_THE_LIVE_ONE.test(anew.message)) {
    if (!replaces) return undefined;
    throw new NestorError(
      `The ${describeRef(refOf(declared))} would be deleted and could not be made again: ` +
        `${causeOf(anew, versions).replaceAll(name, declared.metadata.name)}. Fix its manifest, or what refuses it.`,
    );
  }
  if (replaces) return { changes, kept: [], skipsDryRun: true, owners: (entries) => entries };
  if (/immutable/.test(obstacle.message) || !areBesideHandEdits(versions, obstacle.fields)) return undefined;
  return { changes, kept: [], skipsDryRun: true, owners: withHandEditsGivenUp };
}

/** An object that the API server refuses is compared here, and the provider reports why. */
export async function forecast(client: KubeClient, versions: Versions): Promise<Forecast> {
  const { declared, manager, secrets } = versions;
  const after = await dryRun(client, declared, manager);
  const isRefused = after instanceof ApiError;
  const past = isRefused && after.status < SERVER_ERROR && (await pastObstacle(client, versions, after));
  if (past) return past;
  // The provider would print it.
  if (isRefused && secrets.some((secret) => quotes(after, secret)))
    throw new NestorError(`The ${describeRef(refOf(declared))} can't be updated: ${causeOf(after, versions)}.`);
  const changes = isRefused ? changesWithinDeclared(versions, declared) : changesTo(versions, after);
  const applied = (!isRefused && after.metadata.managedFields) || [];
  return {
    changes,
    kept: handEdits(versions, changes),
    obstacle: isRefused ? after.message : undefined,
    owners: (entries) => withHandEditsKept(entries, applied, manager),
  };
}

export function getLive(client: KubeClient, object: KubeObject): Promise<LiveObject | undefined> {
  return client.get<LiveObject>(refOf(object), { managedFields: true, apiVersion: object.apiVersion });
}

/** Only the record of who wrote each field changes, so nothing restarts. A controller may write the status meanwhile. */
export async function setOwners(client: KubeClient, object: LiveObject, { owners }: Forecast): Promise<void> {
  let live: LiveObject | undefined = object;
  for (let tries = 1; live; tries += 1, live = await getLive(client, object)) {
    const { resourceVersion, managedFields: entries = [] } = live.metadata;
    const managedFields = owners(entries);
    if (isDeepStrictEqual(managedFields, entries)) return;
    try {
      return await client.patch(refOf(live), { metadata: { resourceVersion, managedFields } });
    } catch (error) {
      if (!(error instanceof ApiError && error.status === CONFLICT) || tries === TRIES) throw error;
    }
  }
}
