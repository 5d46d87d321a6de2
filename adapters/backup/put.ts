// Streams one volume or bucket from the repository to a node.
import { chooseBackup, LISTINGS, partsOf } from "../../model/backup/catalogue";
import type { Backup, Manifest, SavedBucket, SavedVolume } from "../../model/backup/catalogue";
import { namesOf } from "../../model/cluster/hosts";
import { NestorError } from "../../model/common/errors";
import { shellCommand } from "../../model/common/shell";
import { controlNodes } from "../../model/topology/nodes";
import type { Stack } from "../stack";
import { attempt, lastLines } from "../system/process";
import { eventually } from "../system/wait";
import { dumpOf, type Repository } from "./repository";
import { wayTo } from "./scripts";
import { manifestOf } from "./verify";

/** Rook takes its time over a new bucket, and SeaweedFS over a new volume. */
const STORE_SECONDS = 600;

export interface Source {
  readonly repository: Repository;
  readonly backup: Backup;
  readonly manifest: Manifest;
}

/** Either a folder of the node, or where its kubelet has mounted the volume `name` for the pod of that uid. */
export type Place = { readonly node: string; readonly spare?: boolean } & (
  { readonly direct: true; readonly path: string } | { readonly pod: string; readonly name: string }
);

export async function openBackup(repository: Repository, id: string | undefined): Promise<Source> {
  const backup = chooseBackup(await repository.backups(), id, repository.name);
  return { repository, backup, manifest: await manifestOf(repository, backup) };
}

/** `feed` is the shell's commands whose output the node gets. */
async function onNode(stack: Stack, node: string, request: object, feed = ["true"], options = {}): Promise<string> {
  const { ssh, part } = await wayTo(stack, node, "restore");
  const call = [...ssh, `${part} ${shellCommand([JSON.stringify(request)])}`];
  const script = `{ ${feed.join(" && ")}; } | "$@"`;
  const { exitCode, stdout, stderr } = await attempt("bash", ["-o", "pipefail", "-c", script, "put", ...call], options);
  if (exitCode === 0) return stdout;
  throw new NestorError(`${node}: ${lastLines(stderr, 4) || `exit code ${exitCode}`}`);
}

/** artifacts/backup/packs.py describes the stream. */
async function send(
  stack: Stack,
  { repository, backup }: Source,
  saved: SavedVolume | SavedBucket,
  node: string,
  request: object,
  keys: object = {},
): Promise<void> {
  const dump = (part: string): string => shellCommand([...repository.command, ...dumpOf(backup, part)]);
  const listing =
    saved.copy && `${dump(LISTINGS)} | ${shellCommand(["tar", "-xOf", "-", saved.copy.listing])} | sed -n 1p`;
  const feed = [...(listing ? ["cat", listing] : []), ...partsOf(saved).map(dump)];
  await onNode(stack, node, request, feed, { env: repository.env, input: `${JSON.stringify(keys)}\n` });
}

function naming(what: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof NestorError ? new NestorError(`${what} could not be restored. ${error.message}`) : error;
  };
}

export function putVolume(stack: Stack, source: Source, volume: SavedVolume, place: Place): Promise<void> {
  const request = { ...place, do: volume.copy ? "put-volume" : "put-tar" };
  return send(stack, source, volume, place.node, request).catch(naming(`The volume of ${volume.claim}`));
}

/** Rook makes a bucket that is `claimed`, and its owner. */
export async function putBucket(stack: Stack, source: Source, bucket: SavedBucket, claimed: boolean): Promise<void> {
  const { name, store, owner } = bucket;
  const [control = ""] = namesOf(controlNodes(stack.topology));
  const open = (): Promise<string> => onNode(stack, control, { do: "open-bucket", name, store, owner, claimed });
  const way = JSON.parse(await eventually(`the store of the bucket ${name}`, STORE_SECONDS, open, 5000)) as {
    node: string;
  };
  const ends = source.manifest.volumes.flatMap(({ database = "", copy }) =>
    copy?.lastSegment ? [[database.split("/")[1], copy.lastSegment]] : [],
  );
  const request = { do: "put-bucket", name, lastSegments: Object.fromEntries(ends) as object };
  await send(stack, source, bucket, way.node, request, way).catch(naming(`The bucket ${name}`));
}
