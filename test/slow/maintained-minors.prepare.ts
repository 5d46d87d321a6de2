import { ensureSandboxImage } from "../../adapters/machines/sandbox/node-image";
import { resolveVersion } from "../../model/topology/versions";
import { runScript } from "../../tools/script";
import { LATER_MINORS } from "../support/by-hand";

runScript(async () => {
  for (const minor of LATER_MINORS)
    await ensureSandboxImage({ versions: [resolveVersion(minor, "bundle")], images: [] }, console.error);
});
