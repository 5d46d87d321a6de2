import fs from "node:fs";
import path from "node:path";
import { ensureDebian, installInRoot } from "../../adapters/machines/sandbox/debian";
import { run } from "../../adapters/system/process";
import { buildOnce } from "../../adapters/toolchain/cache";
import { DEBIAN_PACKAGES } from "../../model/cluster/package-sources/packages";

const PACKAGES = [...Object.values(DEBIAN_PACKAGES).flat(), "runc"];

/** With what the roles need of Debian's own archive, which a test's hosts can't reach. Building it needs the network. */
export async function debian12Root(): Promise<string> {
  const { root: bare } = await ensureDebian(console.error, "bookworm");
  const folder = await buildOnce({ name: "debian-12-host", pins: [bare, PACKAGES] }, console.error, async (target) => {
    fs.chmodSync(target, 0o700);
    const root = path.join(target, "root");
    await run("cp", ["--archive", bare, root]);
    for (const file of ["/etc/hosts", "/etc/resolv.conf"]) fs.copyFileSync(file, path.join(root, file));
    await installInRoot(root, PACKAGES);
    // The stand-in for Docker's package has Debian 13's runc, which needs a newer libc. This one comes first on PATH.
    fs.copyFileSync(path.join(root, "usr/sbin/runc"), path.join(root, "usr/local/sbin/runc"));
  });
  return path.join(folder, "root");
}
