import fs from "node:fs";
import path from "node:path";
import { pinOf, referenceOf } from "../../../model/upstream/images";
import { wheelsPlace } from "../../../model/upstream/site-images";
import { run } from "../../system/process";
import { buildOnce, type Progress } from "../../toolchain/cache";
import { condaEnvironment } from "../../toolchain/conda";
import type { Piece } from "./pieces";

/** An environment with the Python of the image `python`. */
export function imagePython(progress: Progress): Promise<string> {
  const version = pinOf(referenceOf("python")).tag.replace(/-.*/, "");
  return condaEnvironment("python", [`python=${version}`, "pip"], progress);
}

/** The wheels that these pins name, for this machine's architecture, with a page that pip's `--find-links` reads. */
export async function wheelsPiece(pins: readonly string[], progress: Progress): Promise<Piece> {
  const folder = await buildOnce({ name: "wheels", pins }, progress, async (target) => {
    const python = path.join(await imagePython(progress), "bin", "python");
    progress(`${pins.length} Python packages: downloading`);
    await run(python, ["-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", target, ...pins]);
    const links = fs.readdirSync(target).map((name) => `<a href="${name}">${name}</a>\n`);
    fs.writeFileSync(path.join(target, "index.html"), `<!DOCTYPE html>\n${links.join("")}`);
  });
  return { place: wheelsPlace(pins), folder, assembled: [] };
}
