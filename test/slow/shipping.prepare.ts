import { installSystemPackages } from "../../adapters/toolchain/apt";
import { filesOf } from "../../adapters/upstream/sources/cache";
import { sourceOf } from "../../model/upstream/sources";
import { runScript } from "../../tools/script";

runScript(async () => {
  await installSystemPackages({ skopeo: "skopeo" }, console.error);
  await filesOf(sourceOf("argo-cd"), { fetch: true });
});
