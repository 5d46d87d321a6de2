// Where this machine reaches Cilium's site, the test runs on its chart.
import { ensureSandboxSupplies } from "../../adapters/machines/sandbox/supplies";
import { filesOf } from "../../adapters/supply/sources/cache";
import { CILIUM_CHART } from "../../adapters/supply/sources/cilium";
import { runScript } from "../../tools/script";

runScript(async () => {
  if (!(await filesOf(CILIUM_CHART, { fetch: true }))) return;
  const images = [`quay.io/cilium/hubble-relay:v${CILIUM_CHART.version}`];
  await ensureSandboxSupplies({ versions: [], images }, console.error);
});
