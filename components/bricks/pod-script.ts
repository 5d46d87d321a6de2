import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";

/** The text of a program that runs in a pod, by default on the stock Node image. */
export function podScript(name: string, extension: string = "mjs"): string {
  return fs.readFileSync(path.join(packageRoot, "artifacts", "pod-scripts", `${name}.${extension}`), "utf8");
}
