import { digestOf } from "../common/digest";
import { isInRegistry } from "../phase/recipes";
import { imagesOf } from "../phase/plan-contents";
import { imagesNamedBy, type ExpandedPhase } from "./source-check";
import { qualified } from "./objects";

/** What the phases pull from outside. Images that the cluster builds count by their bases. */
export function siteImagesOf(phases: readonly ExpandedPhase[]): string[] {
  const images = phases.flatMap((phase) => [...imagesOf(phase.plan), ...imagesNamedBy(phase.upstream)]);
  return [...new Set(images.map(qualified))].filter((image) => !isInRegistry(image)).sort();
}

/** A registry takes a tag or a digest, and the digest is the stricter. */
export function pullReference(image: string): string {
  return image.replace(/:[^:@/]+@/, "@");
}

/** Below `images/`, in a bundle or a mirror. */
export function imageFolderName(image: string): string {
  return image.replace(/[/:@]/g, "_");
}

/** Where a mirror has the wheels of one image, with a page that lists them. */
export function wheelsPlace(pins: readonly string[]): string {
  return `wheels/${digestOf(pins)}`;
}

/** containerd asks a mirror for an image's path, without its registry. */
export function mirrorReference(image: string, mirror: string): string {
  return image.replace(/^[^/]+/, mirror).replace(/@.*/, "");
}
