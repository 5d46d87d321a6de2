import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { taggedImage } from "../../model/upstream/images";
import type { Progress } from "../../adapters/toolchain/cache";
import type { Maker } from "../../adapters/upstream/mirror/pieces";
import { BRICK_RECIPES } from "./bricks";
import { PARTS, unpackedDebian } from "./debian";
import { writeImage } from "./image-folder";
import { KUBERNETES_RECIPES } from "./kubernetes";
import { busyboxLayer } from "./layers";
import { NETWORK_RECIPES } from "./network";
import { NGINX } from "./nginx";
import { PLATFORM_RECIPES } from "./platform";
import type { Recipe } from "./recipe";

function recipeOf(repository: string): Recipe | undefined {
  const ofCluster = new Map([...KUBERNETES_RECIPES, ...NETWORK_RECIPES]).get(repository);
  return (
    ofCluster ??
    Object.entries({ ...BRICK_RECIPES, ...PLATFORM_RECIPES, nginx: NGINX }).find(([id]) =>
      taggedImage(id).startsWith(`${repository}:`),
    )?.[1]
  );
}

export function brickImages(): string[] {
  return [...Object.keys(BRICK_RECIPES), "nginx"].map(taggedImage);
}

export function platformImages(): string[] {
  return Object.keys(PLATFORM_RECIPES).map(taggedImage);
}

/** A change in the code that makes the images gives new ones. */
function code(recipe: Recipe): string[] {
  const files = ["bricks", "kubernetes", "network", "layers", "image-folder"];
  if (Object.values(PLATFORM_RECIPES).includes(recipe)) files.push("platform");
  if (recipe === NGINX) files.push("nginx");
  return files.map((file) => fs.readFileSync(path.join(packageRoot, "offline/assembled", `${file}.ts`), "utf8"));
}

/** Undefined if there is no recipe, or if the image is named by a digest, which no stand-in can have. */
export function assembledImage(reference: string, progress: Progress): Maker | undefined {
  const [, repository = "", tag = ""] = /^([^@]+):([^:@]+)$/.exec(reference) ?? [];
  const recipe = recipeOf(repository);
  if (!recipe) return undefined;
  return {
    entry: { name: `image-${path.basename(repository)}`, pins: [reference, recipe.pins?.(), PARTS, code(recipe)] },
    async make(folder) {
      const debian = await unpackedDebian(progress);
      const layers = [await busyboxLayer(debian)];
      for (const layer of recipe.layers ?? []) layers.push(await layer({ debian, tag, progress }));
      await writeImage(folder, { reference, layers, config: recipe.config });
    },
  };
}
