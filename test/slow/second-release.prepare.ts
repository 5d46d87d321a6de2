// What a sandbox of 0.2.0 is made from.
import execa from "execa";
import { runScript } from "../../tools/script";
import { goBackToRelease, hasFirstRelease, SECOND_RELEASE } from "../support/first-release";
import { createProject } from "../support/project";

const BUILD = `require("./components/catalogue");
  const images = ["busybox", "local-path-provisioner", "registry"].map(require("./model/upstream/images").taggedImage);
  require("./adapters/machines/sandbox/supplies").ensureSandboxSupplies({ versions: ["1.34.3"], images }, console.error)`;

runScript(async () => {
  if (!hasFirstRelease) return;
  const project = createProject();
  try {
    await goBackToRelease(project, SECOND_RELEASE);
    await execa(process.execPath, ["-r", "./tools/typescript-loader.cjs", "-e", BUILD], { cwd: project.root });
  } finally {
    project.remove();
  }
});
