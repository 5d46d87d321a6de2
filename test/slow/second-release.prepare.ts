// What a sandbox of 0.2.0 is made from, and the release of Kubernetes that it then goes to.
import execa from "execa";
import { gather } from "../../adapters/upstream/mirror/fill";
import { resolveVersion } from "../../model/topology/versions";
import { runScript } from "../../tools/script";
import { goBackToRelease, hasFirstRelease, SECOND_RELEASE } from "../support/first-release";
import { createProject } from "../support/project";

const BUILD = `require("./components/catalogue");
  const images = ["busybox", "local-path-provisioner", "registry"].map(require("./model/upstream/images").taggedImage);
  require("./adapters/machines/sandbox/supplies").ensureSandboxSupplies({ versions: ["1.34.3"], images }, console.error)`;

runScript(async () => {
  if (!hasFirstRelease) return;
  await gather({ versions: [resolveVersion("1.35", "bundle")], images: [] }, { progress: console.error });
  const project = createProject();
  try {
    await goBackToRelease(project, SECOND_RELEASE);
    await execa(process.execPath, ["-r", "./tools/typescript-loader.cjs", "-e", BUILD], { cwd: project.root });
  } finally {
    project.remove();
  }
});
