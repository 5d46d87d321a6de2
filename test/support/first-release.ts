import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { IN_CHECKOUT, type Project } from "./project";
import { buildOnce } from "../../adapters/toolchain/cache";

const FIRST_RELEASE = "943a076";
export const SECOND_RELEASE = "49662e2";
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

/** Puts an earlier release's code in the project. The function that it returns upgrades the project to this one. */
export async function goBackToRelease({ root, env }: Project, release = FIRST_RELEASE) {
  const clear = () => CODE.forEach((entry) => fs.rmSync(path.join(root, entry), { recursive: true }));
  const copy = (entry: string) =>
    fs.cpSync(path.join(packageRoot, entry), path.join(root, entry), { recursive: true, verbatimSymlinks: true });
  clear();
  fs.rmSync(path.join(root, ".tools"), { recursive: true, force: true });
  await execa("sh", ["-c", 'git archive "$@" | tar -x -C "$0"', root, release, ...CODE], IN_CHECKOUT);
  fs.symlinkSync(await tablePackage(), path.join(root, "cli/node_modules"));
  // The same engine, so that it is built once. That release's nodes must get its own containerd.
  const filter = (source: string) => path.basename(source) !== "containerd";
  fs.cpSync(path.join(packageRoot, "offline/go-modules"), path.join(root, "tools/go"), { recursive: true, filter });
  return () => {
    clear();
    CODE.forEach(copy);
    // As any command of nestor's would, so that bare pulumi finds its plugins and the runner.
    const setUp = ["-r", "./tools/typescript-loader.cjs", "tools/setup/main.ts", "pulumi", "kubernetes-provider"];
    execa.sync(process.execPath, setUp, { cwd: root, env });
  };
}

export const fileOfRelease = (release: string, file: string) =>
  execa.sync("git", ["show", `${release}:${file}`], IN_CHECKOUT).stdout;

/** As `goBackToRelease`, with the program of that release's manual, which the upgrade leaves as it is. */
export async function goBackWithOwnPhase(project: Project, release = FIRST_RELEASE) {
  const program = /```ts\n(.*?)```/s.exec(fileOfRelease(release, "docs/library.md"))![1]!;
  const comeForward = await goBackToRelease(project, release);
  for (const file of ["api/index.cjs", "api/index.ts"]) project.write(file, fileOfRelease(release, file));
  project.write("index.ts", program);
  return () => {
    comeForward();
    fs.cpSync(path.join(packageRoot, "api"), path.join(project.root, "api"), { recursive: true });
    project.write("index.ts", program);
  };
}
