// A sandbox needs root, and its project must stay usable by the user who typed sudo.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { NestorError } from "../../model/common/errors";
import { shellCommand } from "../../model/common/shell";

export interface Account {
  readonly uid: number;
  readonly gid: number;
  readonly home: string;
}

/** Plain sudo replaces PATH, and so loses a Node.js or micromamba under the user's home. */
export const SUDO = 'sudo env "PATH=$PATH"';

/** The root filesystems of sandbox nodes, in which every file must keep its owner. */
const ROOT_FILESYSTEMS = ["tools/*/root", "sandboxes/*/nodes"];

const homes = new Map<string, string | undefined>();

function homeOf(uid: string): string | undefined {
  if (!homes.has(uid)) homes.set(uid, spawnSync("getent", ["passwd", uid], { encoding: "utf8" }).stdout?.split(":")[5]);
  return homes.get(uid);
}

/** The user behind sudo, if the project is theirs. In a project of root's, root acts as itself. */
export function sudoUser(project: () => string): Account | undefined {
  const { SUDO_UID, SUDO_GID } = process.env;
  const uid = Number(SUDO_UID);
  if (process.getuid?.() !== 0 || !SUDO_UID || !uid || fs.statSync(project()).uid !== uid) return undefined;
  return { uid, gid: Number(SUDO_GID), home: homeOf(SUDO_UID) ?? os.homedir() };
}

function filesIn(folder: string): string[] {
  const entries = fs.existsSync(folder) ? fs.readdirSync(folder, { withFileTypes: true }) : [];
  return entries.flatMap((entry) => (entry.isFile() ? path.join(folder, entry.name) : []));
}

/** The state, the tools' links and the stacks' settings. */
function ownFilesOf(project: string): string[] {
  const folders = [".nestor", ".tools"].map((name) => path.join(project, name)).filter(fs.existsSync);
  const settings = filesIn(project).filter((file) => /^Pulumi\..+\.yaml$/.test(path.basename(file)));
  return [...folders, ...settings].map((file) => fs.realpathSync(file));
}

/** Gives `user` what root has made in the project, and in those of the `places` that are in it or under their home. */
export function handBack({ uid, gid, home }: Account, project: string, places: readonly string[]): void {
  const isTheirs = (place: string): boolean => [home, project].some((top) => place.startsWith(top + path.sep));
  const withParents = (place: string): string[] =>
    isTheirs(place) && place !== project ? [...withParents(path.dirname(place)), place] : [];
  // find does not follow one of these that is a link to another project's.
  const fromNpm = ["node_modules", "types"].map((name) => path.join(project, name));
  const trees = [...ownFilesOf(project), ...fromNpm, ...places.filter(isTheirs).map((place) => place + path.sep)];
  const spared = ROOT_FILESYSTEMS.flatMap((pattern) => ["-path", `*/nestor/${pattern}`, "-prune", "-o"]);
  const chown = ["-user", "0", "-exec", "chown", "-h", `${uid}:${gid}`, "{}", "+"];
  spawnSync("find", [...trees, "-xdev", ...spared, ...chown]);

  // Elsewhere, only this run's files are known to be ours: a topology, a saved plan, an env file.
  const isNew = (file: string): boolean => fs.lstatSync(file).mtimeMs >= performance.timeOrigin;
  const recent = [project, path.join(project, "topologies")].flatMap(filesIn).filter(isNew);
  for (const file of [...recent, ...places.flatMap(withParents).filter(fs.existsSync)]) {
    if (fs.lstatSync(file, { throwIfNoEntry: false })?.uid === 0) fs.lchownSync(file, uid, gid);
  }
}

/** Bare `sudo pulumi`, or a run under sudo that was killed, leaves files that the project's owner cannot open. */
export function refuseFilesOfRoot(project: string): void {
  const uid = process.getuid?.();
  if (!uid || fs.statSync(project).uid !== uid) return;
  const places = ownFilesOf(project);
  if (places.length === 0) return;
  const found = spawnSync("find", [...places, "-user", "0", "-print", "-quit"], { encoding: "utf8" }).stdout;
  if (!found) return;
  const chown = shellCommand(["sudo", "chown", "-hR", `${uid}:${process.getgid?.()}`, ...places]);
  throw new NestorError(
    `${path.relative(project, found.trim())} belongs to root, from a run under sudo. If that run is still going, ` +
      `wait for it. Otherwise take the files back:\n  ${chown}`,
  );
}
