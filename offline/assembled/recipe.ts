import type { Progress } from "../../adapters/toolchain/cache";
import { goEntry, goProgram, type GoProgram } from "../go";
import type { ImageConfig, Layer } from "./image-folder";

export interface Materials {
  /** A tree of Debian's files. */
  readonly debian: string;
  readonly tag: string;
  readonly progress: Progress;
}

/** How to make a stand-in for an upstream image, with its paths, user and entry point. It goes on top of busybox. */
export interface Recipe {
  /** What decides the content, besides this code and Debian. */
  readonly pins?: () => unknown;
  readonly layers?: readonly ((materials: Materials) => Promise<Layer>)[];
  readonly config: ImageConfig;
}

/** Go programs, by their path in the image. */
export async function goLayer(files: Readonly<Record<string, GoProgram>>, progress: Progress): Promise<Layer> {
  const entries = [];
  for (const [file, name] of Object.entries(files)) entries.push([file, { copyOf: await goProgram(name, progress) }]);
  return Object.fromEntries(entries) as Layer;
}

export function fromGo(
  files: Readonly<Record<string, GoProgram>>,
  config: ImageConfig,
  below: NonNullable<Recipe["layers"]> = [],
): Recipe {
  return {
    pins: () => Object.values(files).map(goEntry),
    layers: [...below, ({ progress }) => goLayer(files, progress)],
    config,
  };
}
