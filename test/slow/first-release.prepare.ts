// What the first release's sandbox is made from.
import execa from "execa";
import { runScript } from "../../tools/script";
import { goBackToRelease, hasFirstRelease } from "../support/first-release";
import { createProject } from "../support/project";

const BUILD = `const images = ["busybox", "local-path-provisioner", "registry"].map(require("./model/images").taggedImage);
  require("./adapters/node-bundle").ensureBundle({ kubernetesVersions: ["1.34.3"], images, progress: console.error })`;

runScript(async () => {
  if (!hasFirstRelease) return;
  const project = createProject();
  try {
    await goBackToRelease(project);
    await execa(process.execPath, ["-r", "./tools/typescript-loader.cjs", "-e", BUILD], { cwd: project.root });
  } finally {
    project.remove();
  }
});
