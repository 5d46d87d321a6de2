import { NestorError } from "../../common/errors";
import { gathered } from "../../phase/registry";
import type { Topology } from "../../topology/types";
import { withoutDigest } from "./cluster";

/** Stock images that several phases run. Each of the others is pinned by its phase. */
const SHARED: Readonly<Record<string, string>> = {
  busybox: "docker.io/library/busybox:1.37@sha256:9532d8c39891ca2ecde4d30d7710e01fb739c87a8b9299685c63704296b16028",
  nginx: "docker.io/library/nginx:1.30.6-alpine",
  node: "docker.io/library/node:22.21.1-alpine",
  python:
    "docker.io/library/python:3.12.11-slim@sha256:47ae396f09c1303b8653019811a8498470603d7ffefc29cb07c88f1f8cb3d19f",
};

export type ImageId = string;

export interface ImagePin {
  /** With its registry: `docker.io/library/busybox`. */
  readonly repository: string;
  readonly tag: string;
  /** Absent where the image is pinned by tag only. */
  readonly digest?: string;
}

/** Every image's reference, by its id. */
export function pinnedReferences(): Map<ImageId, string> {
  return gathered("image", ({ images = {} }) => Object.entries(images), Object.entries(SHARED));
}

export function referenceOf(id: ImageId): string {
  const reference = SHARED[id] ?? pinnedReferences().get(id);
  if (!reference) throw new NestorError(`There is no image called ${id}. Add it to the \`images\` of its phase.`);
  return reference;
}

export function pinOf(reference: string): ImagePin {
  const [, repository, tag, digest] = /^([^/]*[.:][^/]*\/[^:@]+):([^@]+)(?:@(.+))?$/.exec(reference) ?? [];
  if (!repository || !tag) throw new NestorError(`Write the image ${reference} as REGISTRY/NAME:TAG[@sha256:DIGEST].`);
  return { repository, tag, ...(digest ? { digest } : {}) };
}

/** The name under which a bundle holds the image. */
export function taggedImage(id: ImageId): string {
  return withoutDigest(referenceOf(id));
}

type ImageSource = Pick<Topology, "supply"> & Partial<Pick<Topology, "site">>;

/** A stand-in has the pinned image's tag, and can't have its digest. */
export function namesImagesByTag({ supply, site }: ImageSource): boolean {
  return site?.mirror ? site.standIns === true : supply === "bundle";
}

/** What a container names. */
export function image(topology: ImageSource, id: ImageId): string {
  return namesImagesByTag(topology) ? taggedImage(id) : referenceOf(id);
}

/** The image with its digest, if a phase has one for that very tag. */
export function pinnedImage(reference: string): string {
  return [...pinnedReferences().values()].find((pinned) => withoutDigest(pinned) === reference) ?? reference;
}
