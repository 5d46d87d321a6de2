// A signed apt repository, laid out as the source that it stands for.
import fs from "node:fs";
import path from "node:path";
import type { AptSource } from "../../../model/cluster/package-sources/packages";
import { run } from "../../system/process";
import { cacheRoot } from "../../system/project";
import { installSystemPackages } from "../../toolchain/apt";
import { buildOnce, type Progress } from "../../toolchain/cache";
import { packagesIn } from "./apt-download";
import { ARCHITECTURE } from "./pieces";

type Layout = Omit<AptSource, "url">;

/** A node whose clock is behind would take today's signature for one from the future. */
function yesterday(): Date {
  return new Date(Date.now() - 86_400_000);
}

/** In ASCII armour. One for all the repositories that this machine signs; it never expires. */
async function signingKey(progress: Progress): Promise<string> {
  const folder = await buildOnce({ name: "mirror-key", pins: null }, progress, async (target) => {
    const { generateKey } = await import("openpgp");
    const settings = { type: "rsa", rsaBits: 3072, date: yesterday() } as const;
    const { privateKey } = await generateKey({ ...settings, userIDs: [{ name: "nestor mirror" }], subkeys: [] });
    fs.writeFileSync(path.join(target, "key.asc"), privateKey, { mode: 0o600 });
  });
  return fs.readFileSync(path.join(folder, "key.asc"), "utf8");
}

async function writeIndex(folder: string, { suite, component, key }: Layout, armoredKey: string): Promise<void> {
  const release = component ? path.join(folder, "dists", suite) : folder;
  const index = component ? path.join(release, component, `binary-${ARCHITECTURE}`) : folder;
  fs.mkdirSync(index, { recursive: true });
  fs.writeFileSync(
    path.join(index, "Packages"),
    `${await run("apt-ftparchive", ["packages", "pool"], { cwd: folder })}\n`,
  );
  const date = yesterday();
  const fields = {
    Date: date.toUTCString(),
    Architectures: ARCHITECTURE,
    ...(component && { Suite: suite, Codename: suite, Components: component }),
  };
  const options = Object.entries(fields).map(([name, value]) => `-oAPT::FTPArchive::Release::${name}=${value}`);
  const text = await run("apt-ftparchive", [...options, "release", "."], { cwd: release });

  const { createCleartextMessage, readPrivateKey, sign } = await import("openpgp");
  const signingKeys = await readPrivateKey({ armoredKey });
  const message = await createCleartextMessage({ text });
  const signed = await sign({ message, signingKeys, date: new Date(Math.max(+date, +signingKeys.getCreationTime())) });
  fs.writeFileSync(path.join(release, "InRelease"), signed.replaceAll("\r\n", "\n"));
  fs.writeFileSync(path.join(folder, key), signingKeys.toPublic().armor());
}

/** Returns a folder of the cache that offers the packages of `folders`. */
export async function repositoryOf(layout: Layout, folders: readonly string[], progress: Progress): Promise<string> {
  const key = await signingKey(progress);
  const { name, suite, component } = layout;
  // By name, so that a cache that was moved or copied still holds it.
  const parts = folders.map((folder) => path.relative(cacheRoot(), folder)).sort();
  const entry = { name: `apt-${name}`, pins: [suite, component, layout.key, parts, key] };
  return buildOnce(entry, progress, async (target) => {
    await installSystemPackages({ "apt-ftparchive": "apt-utils" }, progress);
    fs.mkdirSync(path.join(target, "pool"));
    // A repository's file names have no epoch.
    const files = new Map(
      folders.flatMap(packagesIn).map((file) => [path.basename(file).replace(/_\d+%3a/, "_"), file]),
    );
    for (const [file, original] of files) fs.linkSync(original, path.join(target, "pool", file));
    await writeIndex(target, layout, key);
  });
}
