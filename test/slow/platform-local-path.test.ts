import { hasSharedCrds } from "../support/api-server";
import { platformSuite } from "../support/platform-suite";
import { given } from "../support/skip";
import { writeStandInSources } from "../support/stand-in-sources";

given(
  hasSharedCrds,
  "the CRDs in ../shared/crds",
  describe,
)("the platform on local-path", () => {
  platformSuite({ backend: "local-path", fill: writeStandInSources });
});
