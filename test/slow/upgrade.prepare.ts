// The release that the test starts from. The one that it goes to is the default, which set-up has built.
import { resolveVersion } from "../../model/topology/versions";
import { ensureSandboxImage } from "../../adapters/machines/sandbox/node-image";
import { runScript } from "../../tools/script";

runScript(async () => {
  await ensureSandboxImage({ versions: [resolveVersion("1.33", "bundle")], images: [] }, console.error);
});
