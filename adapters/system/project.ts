import { existsSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { handBack, refuseFilesOfRoot, sudoUser } from "./sudo";

/** Where nestor's own files are: the checkout, or the installed package, whose compiled code is in dist/. */
export const packageRoot: string = path.resolve(__dirname, __filename.endsWith(".ts") ? "../.." : "../../..");

/** The nearest folder above the current one that holds a Pulumi project with topologies, or else the checkout. */
export function projectRoot(from: string = process.cwd()): string {
  for (let folder = from; ; folder = path.dirname(folder)) {
    if (["Pulumi.yaml", "topologies"].every((entry) => existsSync(path.join(folder, entry)))) return folder;
    // An installed package has no program, and state kept there would go with the next install.
    if (folder === path.dirname(folder)) return existsSync(path.join(packageRoot, "index.ts")) ? packageRoot : from;
  }
}

/** What `~` stands for. It is the same with and without sudo, so that both find the same files, tools and machines. */
export function operatorHome(): string {
  return sudoUser(projectRoot)?.home ?? homedir();
}

/** Downloads and builds, shared by all projects. */
export function cacheRoot(): string {
  return path.join(process.env.XDG_CACHE_HOME || path.join(operatorHome(), ".cache"), "nestor");
}

/** What nestor keeps about this machine's benches, whichever project they belong to. */
export function stateFolder(): string {
  return path.join(process.env.XDG_STATE_HOME || path.join(operatorHome(), ".local", "state"), "nestor");
}

const namedPlaces: string[] = [];

/** Under sudo, what root writes to these files and folders goes to the user too. */
export function alsoHandBack(...places: string[]): void {
  namedPlaces.push(...places);
}

/** Under sudo, gives what this process made to the user when it ends. Without sudo, refuses what root still holds. */
export async function keepProjectOwner(): Promise<void> {
  const project = projectRoot();
  const user = sudoUser(() => project);
  if (!user) return refuseFilesOfRoot(project);
  const { onExit } = await import("signal-exit");
  // git writes its index again when a run asks whether the checkout has changes.
  const files = [path.join(user.home, ".kube", "config"), path.join(project, ".git", "index")];
  const bytecode = ["action_plugins", "callback_plugins"].map((folder) =>
    path.join(packageRoot, "artifacts", "ansible", folder, "__pycache__"),
  );
  onExit(() => handBack(user, project, [cacheRoot(), stateFolder(), ...bytecode, ...files, ...namedPlaces]));
}

export function toolsFolder(root: string = projectRoot()): string {
  return path.join(root, ".tools", "bin");
}

/** A pinned tool, as set-up linked it. */
export function toolPath(name: string, root: string = projectRoot()): string {
  return path.join(toolsFolder(root), name);
}
