import { ensureSandboxSupplies } from "../../adapters/machines/sandbox/supplies";
import { gather } from "../../adapters/supply/mirror/stock";
import { resolveVersion } from "../../model/topology/versions";
import { runScript } from "../../tools/script";

runScript(async () => {
  const [first = "", ...later] = ["1.31", "1.32", "1.33"].map((minor) => resolveVersion(minor, "bundle"));
  await ensureSandboxSupplies({ versions: [first], images: [] }, console.error);
  for (const version of later) await gather({ versions: [version], images: [] }, { progress: console.error });
});
