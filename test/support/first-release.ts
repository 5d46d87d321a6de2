import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { IN_CHECKOUT, type Project } from "./project";

const FIRST_RELEASE = "943a076";
const CODE = ["adapters", "artifacts", "cli", "components", "model", "tools", "index.ts"];

export const hasFirstRelease =
  execa.sync("git", ["cat-file", "-e", `${FIRST_RELEASE}^{commit}`], { ...IN_CHECKOUT, reject: false }).exitCode === 0;

/**
 * Puts the first release's code in the project. The function that it returns brings this one's back.
 * That code needs cli-table3, which is a development dependency for this alone.
 */
export async function goBackToFirstRelease({ root }: Project) {
  const clear = () => CODE.forEach((entry) => fs.rmSync(path.join(root, entry), { recursive: true }));
  const copy = (entry: string) =>
    fs.cpSync(path.join(packageRoot, entry), path.join(root, entry), { recursive: true, verbatimSymlinks: true });
  clear();
  fs.rmSync(path.join(root, ".tools"), { recursive: true, force: true });
  await execa("sh", ["-c", 'git archive "$@" | tar -x -C "$0"', root, FIRST_RELEASE, ...CODE], IN_CHECKOUT);
  // The same engine, so that it is built once.
  fs.cpSync(path.join(packageRoot, "offline/go-modules"), path.join(root, "tools/go"), { recursive: true });
  return () => {
    clear();
    CODE.forEach(copy);
  };
}
