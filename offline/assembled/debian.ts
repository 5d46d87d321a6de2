import fs from "node:fs";
import path from "node:path";
import { DEBIAN_SUITE } from "../../model/cluster/package-sources/packages";
import { run } from "../../adapters/system/process";
import { buildOnce, type Progress } from "../../adapters/toolchain/cache";
import { downloadFromDebian, packagesIn } from "../../adapters/upstream/mirror/apt-download";

/** What assembled packages and images take from Debian. */
export const PARTS: readonly string[] = [
  "busybox-static bash curl git util-linux mount grep libstdc++6 iptables nftables conntrack ipset iproute2",
  "runc containernetworking-plugins etcd-server etcd-client docker-registry",
].flatMap((line) => line.split(" "));

/** Returns a folder with the files of Debian's packages and of all that they depend on. None is installed. */
export async function unpackedDebian(
  progress: Progress,
  packages: readonly string[] = PARTS,
  suite: string = DEBIAN_SUITE,
): Promise<string> {
  const folder = await buildOnce({ name: "debian-parts", pins: [suite, packages] }, progress, async (target) => {
    // It holds set-uid programs.
    fs.chmodSync(target, 0o700);
    await downloadFromDebian(packages, target, progress, suite);
    for (const file of packagesIn(target)) {
      await run("dpkg-deb", ["--extract", file, path.join(target, "tree")]);
      fs.rmSync(file);
    }
  });
  return path.join(folder, "tree");
}
