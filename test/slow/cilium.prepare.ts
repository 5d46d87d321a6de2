// Where this machine reaches Cilium's site, the test runs on its chart.
import { ensureSandboxImage } from "../../adapters/machines/sandbox/node-image";
import { filesOf } from "../../adapters/upstream/sources/cache";
import { CILIUM_CHART } from "../../adapters/upstream/sources/cilium";
import { runScript } from "../../tools/script";

runScript(async () => {
  if (!(await filesOf(CILIUM_CHART, { fetch: true }))) return;
  const images = [`quay.io/cilium/hubble-relay:v${CILIUM_CHART.version}`];
  await ensureSandboxImage({ versions: [], images }, console.error);
});
