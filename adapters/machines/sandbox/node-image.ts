import fs from "node:fs";
import path from "node:path";
import { DEBIAN_PACKAGES, DEBIAN_SUITE, KUBERNETES_PACKAGES } from "../../../model/cluster/package-sources/packages";
import { gather, repositoriesFor, type Needs } from "../../upstream/mirror/fill";
import { run } from "../../system/process";
import { cacheRoot } from "../../system/project";
import { allFinished, buildOnce, type Progress } from "../../toolchain/cache";
import { ensureDebian, inRoot, installInRoot } from "./debian";
import { requireSandboxHost } from "./prerequisites";

const HELD = ["containerd.io", ...KUBERNETES_PACKAGES];
/** For `repositoriesFor`'s, in their order. */
const SUITES = [`${DEBIAN_SUITE} main`, `${DEBIAN_SUITE} stable`, "/"];

/** A root filesystem with the packages that the roles would install from the mirror, so that they find them there. */
export async function ensureNodeImage(version: string, progress: Progress): Promise<string> {
  const [{ root: bare }, pieces] = await Promise.all([
    ensureDebian(progress),
    repositoriesFor([version], { progress }),
  ]);
  const repositories = pieces.map(({ folder }) => folder);
  // By name, so that a cache that was moved or copied still holds it.
  const pins = [path.dirname(bare), ...repositories].map((folder) => path.relative(cacheRoot(), folder));
  const folder = await buildOnce({ name: "node-image", pins }, progress, async (target) => {
    // It holds set-uid programs.
    fs.chmodSync(target, 0o700);
    const root = path.join(target, "root");
    const mirror = path.join(root, "mirror");
    await run("cp", ["--archive", "--reflink=auto", bare, root]);
    fs.mkdirSync(mirror);
    for (const [index, one] of repositories.entries()) await run("cp", ["-al", one, path.join(mirror, `${index}`)]);
    const lines = SUITES.map((suite, index) => `deb [trusted=yes] file:/mirror/${index}/ ${suite}\n`);
    fs.writeFileSync(path.join(mirror, "sources.list"), lines.join(""));
    const sources = ["-oDir::Etc::SourceList=/mirror/sources.list", "-oAPT::Sandbox::User=root"];
    await installInRoot(root, [...Object.values(DEBIAN_PACKAGES).flat(), ...HELD], ...sources);
    await inRoot(root, "apt-mark", "hold", ...HELD);
    fs.rmSync(mirror, { recursive: true });
  });
  return path.join(folder, "root");
}

/** After this, a sandbox with these needs mounts with no network. */
export async function ensureSandboxImage(needs: Needs, progress: Progress): Promise<void> {
  await requireSandboxHost(progress);
  const nodeImages = needs.versions.map((version) => ensureNodeImage(version, progress));
  await allFinished<unknown>([gather(needs, { progress }), ...nodeImages]);
}
