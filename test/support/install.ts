import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { IN_CHECKOUT } from "./project";

export const INSTALL_KINDS = ["tarball", "git"] as const;

/** The checkout as it is now, committed or not, as a repository of its own. */
async function repositoryIn(folder: string) {
  const listing = await execa("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], IN_CHECKOUT);
  for (const file of listing.stdout.split("\0").filter((file) => file && fs.existsSync(path.join(packageRoot, file)))) {
    fs.cpSync(path.join(packageRoot, file), path.join(folder, file));
  }
  const git = (...args: string[]) =>
    execa("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: folder });
  await git("init");
  await git("add", "--all");
  await git("commit", "--no-gpg-sign", "--message", "Snapshot");
  return `git+file://${folder}`;
}

async function tarballIn(folder: string) {
  await execa("npm", ["pack", "--pack-destination", folder], { cwd: packageRoot });
  return path.join(folder, fs.readdirSync(folder)[0]);
}

/** Installs nestor as a user would, in a new folder under `scratch` whose name has spaces. Returns that folder. */
export async function install(
  kind: (typeof INSTALL_KINDS)[number],
  scratch: string,
  { offline }: { offline: boolean },
) {
  const [source, cwd] = [path.join(scratch, kind), path.join(scratch, `our ${kind} platform`)];
  for (const folder of [source, cwd]) fs.mkdirSync(folder);
  const spec = await (kind === "git" ? repositoryIn(source) : tarballIn(source));
  const env = { npm_config_offline: String(offline), npm_config_audit: "false", npm_config_fund: "false" };
  await execa("npm", ["init", "--yes"], { cwd, env });
  await execa("npm", ["install", spec], { cwd, env });
  return cwd;
}
