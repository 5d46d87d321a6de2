// All that imitates upstream where it cannot be downloaded. The product comes here through `offline()` alone.
import path from "node:path";
import type { Maker } from "../adapters/supply/mirror/pieces";
import type { Progress } from "../adapters/toolchain/cache";
import * as images from "./assembled/images";
import * as packages from "./assembled/packages";

export { brickImages, platformImages } from "./assembled/images";
export { plainCiliumObjects } from "./cilium";
export { goProgram } from "./go";

export function standInPlugin(program: string): string {
  return path.join(__dirname, "plugins", program);
}

/** The imports of assembled/ as they are written, and as the keys of users' caches have them. */
const KEYED_IMPORTS = [
  ['"../../model/', '"../../../../model/'],
  ['"../../adapters/supply/mirror/', '"../'],
  ['"../../adapters/supply/', '"../../'],
  ['"../../adapters/', '"../../../'],
  ['"../go"', '"../../../toolchain/go"'],
] as const;

/** A recipe's source is part of its key. Where that file lies is not, or every sandbox would build its nodes again. */
function keyed({ entry, make }: Maker): Maker {
  const respell = (_: string, value: unknown): unknown =>
    typeof value === "string" ? KEYED_IMPORTS.reduce((text, [now, key]) => text.replaceAll(now, key), value) : value;
  return { entry: JSON.parse(JSON.stringify(entry, respell)) as Maker["entry"], make };
}

/** Undefined if there is no recipe for that image. */
export function assembledImage(reference: string, progress: Progress): Maker | undefined {
  const maker = images.assembledImage(reference, progress);
  return maker && keyed(maker);
}

export function containerdPackage(progress: Progress): Maker {
  return keyed(packages.containerdPackage(progress));
}

export function kubernetesPackages(release: string, progress: Progress): Maker {
  return keyed(packages.kubernetesPackages(release, progress));
}
