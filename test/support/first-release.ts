import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { IN_CHECKOUT, type Project } from "./project";
import { buildOnce } from "../../adapters/toolchain/cache";

const FIRST_RELEASE = "943a076";
const CODE = ["adapters", "artifacts", "cli", "components", "model", "tools", "index.ts"];

export const hasFirstRelease =
  execa.sync("git", ["cat-file", "-e", `${FIRST_RELEASE}^{commit}`], { ...IN_CHECKOUT, reject: false }).exitCode === 0;

/** That release draws its tables with a package that this one does not have. */
async function tablePackage() {
  const spec = "cli-table3@0.6.5";
  const folder = await buildOnce({ name: "first-release-packages", pins: spec }, console.error, async (target) => {
    await execa("npm", ["install", "--ignore-scripts", "--no-audit", "--prefix", target, spec]);
  });
  return path.join(folder, "node_modules");
}

/** Puts the first release's code in the project. The function that it returns upgrades the project to this one. */
export async function goBackToFirstRelease({ root, env }: Project) {
  const clear = () => CODE.forEach((entry) => fs.rmSync(path.join(root, entry), { recursive: true }));
  const copy = (entry: string) =>
    fs.cpSync(path.join(packageRoot, entry), path.join(root, entry), { recursive: true, verbatimSymlinks: true });
  clear();
  fs.rmSync(path.join(root, ".tools"), { recursive: true, force: true });
  await execa("sh", ["-c", 'git archive "$@" | tar -x -C "$0"', root, FIRST_RELEASE, ...CODE], IN_CHECKOUT);
  fs.symlinkSync(await tablePackage(), path.join(root, "cli/node_modules"));
  // The same engine, so that it is built once.
  fs.cpSync(path.join(packageRoot, "offline/go-modules"), path.join(root, "tools/go"), { recursive: true });
  return () => {
    clear();
    CODE.forEach(copy);
    // As any command of nestor's would, so that bare pulumi finds its plugins and the runner.
    const setUp = ["-r", "./tools/typescript-loader.cjs", "tools/setup/main.ts", "pulumi", "kubernetes-provider"];
    execa.sync(process.execPath, setUp, { cwd: root, env });
  };
}
