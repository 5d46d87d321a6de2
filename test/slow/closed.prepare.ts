import { ensureSandboxImage } from "../../adapters/machines/sandbox/node-image";
import { taggedImage } from "../../model/upstream/images";
import { runScript } from "../../tools/script";
import { goBackToRelease, hasFirstRelease, SECOND_RELEASE } from "../support/first-release";
import { createProject } from "../support/project";

runScript(async () => {
  await ensureSandboxImage({ versions: [], images: ["nginx", "mailpit", "node"].map(taggedImage) }, console.error);
  if (!hasFirstRelease) return;
  const project = createProject();
  await goBackToRelease(project, SECOND_RELEASE).finally(() => project.remove());
});
