import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { PAUSE_IMAGE } from "../../../model/upstream/images/cluster";
import { qualified } from "../../../model/upstream/objects";
import { allFinished } from "../../toolchain/cache";
import { imagePiece, kubeadmImages } from "./images";
import { debianRepository, dockerRepository, kubernetesRepositories } from "./packages";
import { wheelsPiece, type Piece, type MirrorFill } from "./pieces";

export interface Needs {
  /** Of Kubernetes. With any, all that a node installs comes too. */
  readonly versions: readonly string[];
  /** As containers name them. */
  readonly images: readonly string[];
  /** One list of pins for each image that the cluster builds. */
  readonly wheels?: readonly (readonly string[])[];
}

export interface MirrorContents {
  readonly pieces: readonly Piece[];
  readonly images: readonly string[];
}

/** An add-on may name an image as briefly as `redis`. */
function inFull(image: string): string {
  return qualified(/[:@][^/]*$/.test(image) ? image : `${image}:latest`);
}

export async function repositoriesFor(versions: readonly string[], how: MirrorFill): Promise<Piece[]> {
  if (versions.length === 0) return [];
  const all = [debianRepository(how), dockerRepository(how), kubernetesRepositories(versions, how)];
  return (await allFinished<Piece | Piece[]>(all)).flat();
}

/** Gets into the cache whatever is missing. */
export async function gather({ versions, images: own, wheels = [] }: Needs, how: MirrorFill): Promise<MirrorContents> {
  const repositories = await repositoriesFor(versions, how);
  const ofCluster = await allFinished(versions.map(async (one) => [...(await kubeadmImages(one, how)), PAUSE_IMAGE]));
  const images = [...new Set([...ofCluster.flat(), ...own.map(inFull)])].sort();
  const pieces = [
    ...images.map((image) => imagePiece(image, how)),
    ...wheels.map((pins) => wheelsPiece(pins, how.progress)),
  ];
  return { pieces: [...repositories, ...(await allFinished(pieces))], images };
}

/** Each in one step, so that a node never reads a part of one. */
export function linkInto(mirror: string, pieces: readonly Piece[]): void {
  for (const { place, folder } of pieces) {
    const draft = path.join(mirror, `.${randomBytes(4).toString("hex")}`);
    fs.mkdirSync(path.dirname(path.join(mirror, place)), { recursive: true });
    fs.symlinkSync(folder, draft);
    fs.renameSync(draft, path.join(mirror, place));
  }
}
