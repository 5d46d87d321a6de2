import { resolveVersion } from "../../model/topology/versions";
import { ensureSandboxSupplies } from "../../adapters/sandbox/supplies";
import { isLinuxRoot } from "../closed-network";
import { installSystemPackages } from "../../adapters/toolchain/apt";
import { allFinished } from "../../adapters/toolchain/cache";
import { RUN_TOOLS, TEST_TOOLS, type ToolName } from "../../adapters/toolchain/catalogue";
import { ensureTools, type SetupOptions } from "../../adapters/toolchain";

/** After this, every phase that the sandbox can run mounts with no network. */
export async function ensureEverything(options: SetupOptions): Promise<void> {
  const { progress } = options;
  const names = (Object.keys(RUN_TOOLS) as ToolName[]).filter((name) => name !== "lima");
  if (!isLinuxRoot()) {
    progress("Skipping the sandbox's bundle and the tests' servers, which need root on Linux.");
    return ensureTools(names, options);
  }
  await allFinished<unknown>([
    ensureTools([...names, "lima", ...(Object.keys(TEST_TOOLS) as ToolName[])], options),
    // The tests have limactl create VMs, which needs this.
    installSystemPackages({ "qemu-img": "qemu-utils" }, progress),
    ensureSandboxSupplies({ versions: [resolveVersion(undefined, "bundle")], images: [] }, progress),
  ]);
}
