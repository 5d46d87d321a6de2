import { hasSharedCrds } from "../support/api-server";
import { platformSuite } from "../support/platform-suite";
import { writeStandInSources } from "../support/stand-in-sources";

(hasSharedCrds ? describe : describe.skip)("the platform on local-path", () => {
  platformSuite({ backend: "local-path", fill: writeStandInSources });
});
