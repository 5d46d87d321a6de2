import { ensureSandboxImage } from "../../adapters/machines/sandbox/node-image";
import { gather } from "../../adapters/upstream/mirror/fill";
import { resolveVersion } from "../../model/topology/versions";
import { runScript } from "../../tools/script";

runScript(async () => {
  const [first = "", ...later] = ["1.31", "1.32", "1.33"].map((minor) => resolveVersion(minor, "bundle"));
  await ensureSandboxImage({ versions: [first], images: [] }, console.error);
  for (const version of later) await gather({ versions: [version], images: [] }, { progress: console.error });
});
