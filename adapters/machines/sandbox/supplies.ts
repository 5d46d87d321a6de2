import { gather, type Needs } from "../../supply/mirror/stock";
import { allFinished, type Progress } from "../../toolchain/cache";
import { ensureNodeImage } from "./node-image";
import { requireSandboxHost } from "./prerequisites";

/** After this, a sandbox with these needs mounts with no network. */
export async function ensureSandboxSupplies(needs: Needs, progress: Progress): Promise<void> {
  await requireSandboxHost(progress);
  const nodeImages = needs.versions.map((version) => ensureNodeImage(version, progress));
  await allFinished<unknown>([gather(needs, { progress }), ...nodeImages]);
}
