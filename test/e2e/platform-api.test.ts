import { hasSharedCrds } from "../support/api-server";
import { platformSuite } from "../support/platform-suite";
import { writeStandInSources } from "../support/stand-in-sources";

(hasSharedCrds ? describe : describe.skip).each(["ceph", "local-path"] as const)("the platform on %s", (backend) => {
  platformSuite({ backend, fill: writeStandInSources });
});
