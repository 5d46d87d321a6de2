import { UsageError } from "../../common/errors";
import { ok, type Finding } from "../health/live";
import { pinnedReferences, pinOf } from "../../upstream/images";
import { failWith } from "./host-facts";

export interface PinnedImage {
  readonly id: string;
  readonly registry: string;
  readonly path: string;
  /** A digest, or the tag of an image that has none recorded. */
  readonly reference: string;
}

export interface ImageManifest {
  readonly manifests?: readonly { readonly platform?: { readonly os?: string; readonly architecture?: string } }[];
}

/** Servers are amd64, and the laptops that run benches are arm64. */
const PLATFORMS = ["linux/amd64", "linux/arm64"];
const REFERENCE = /^([\w.-]+(?::\d+)?)\/([a-z0-9]+(?:[._/-]+[a-z0-9]+)*)(?::[\w.-]+)?@(sha256:[0-9a-f]{64})$/;
export const PIN_THE_INDEX = "pin the digest of the tag's index, as `docker buildx imagetools inspect` prints it";

export function parsePinnedImage(reference: string, id: string = reference.replace(/@.*/, "")): PinnedImage {
  const [, registry, path, digest] = REFERENCE.exec(reference) ?? [];
  if (registry && path && digest && /[.:]|^localhost$/.test(registry)) return { id, registry, path, reference: digest };
  throw new UsageError(`${reference} is not a pinned image. Write it as REGISTRY/NAME[:TAG]@sha256:DIGEST.`);
}

export function pinnedImages(): PinnedImage[] {
  return [...pinnedReferences()].map(([id, pinned]) => {
    const { repository, tag, digest } = pinOf(pinned);
    const [registry = "", ...path] = repository.split("/");
    return { id, registry, path: path.join("/"), reference: digest ?? tag };
  });
}

export function classifyManifest({ manifests }: ImageManifest): Finding {
  if (!Array.isArray(manifests)) return failWith("the digest names one architecture's manifest", PIN_THE_INDEX);
  const offered = manifests.map(({ platform }) => `${platform?.os}/${platform?.architecture}`);
  const lacking = PLATFORMS.filter((platform) => !offered.includes(platform));
  if (lacking.length === 0) return ok(`an index with ${PLATFORMS.join(" and ")}`);
  return failWith(`the index has no ${lacking.join(" or ")}`, "pin a release that is built for both");
}
