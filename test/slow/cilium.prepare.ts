// Where this machine reaches Cilium's site, the test runs on its chart.
import { ensureSandboxImage } from "../../adapters/machines/sandbox/node-image";
import { filesOf } from "../../adapters/upstream/sources/cache";
import { sourceOf } from "../../model/upstream/sources";
import { runScript } from "../../tools/script";

runScript(async () => {
  if (!(await filesOf(sourceOf("cilium"), { fetch: true }))) return;
  const images = [`quay.io/cilium/hubble-relay:v${sourceOf("cilium").version}`];
  await ensureSandboxImage({ versions: [], images }, console.error);
});
