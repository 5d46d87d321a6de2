import { AUTHORITY, MIRROR_NAME, PROXY, startProxy } from "../support/site-proxy";
import { siteSuite } from "../support/site-suite";

let proxy: Awaited<ReturnType<typeof startProxy>>;

siteSuite(3, async (site) => {
  proxy = await startProxy(site);
  return { mirror: `https://${MIRROR_NAME}`, proxy: PROXY, ca_file: AUTHORITY };
});

test("the proxy was asked for the mirror, and for nothing inside the cluster", () => {
  const asked = [...proxy.output().matchAll(/Request \(file descriptor \d+\): \w+ (\S+)/g)].map(([, target]) => target);
  expect(new Set(asked)).toEqual(new Set([`${MIRROR_NAME}:443`]));
});
