// The API level on the other backend, whose four more phases make it too long for CI.
import { hasSharedCrds } from "../support/api-server";
import { platformSuite } from "../support/platform-suite";
import { given } from "../support/skip";
import { writeStandInSources } from "../support/stand-in-sources";

given(
  hasSharedCrds,
  "the CRDs in ../shared/crds",
  describe,
)("the platform on Ceph", () => {
  platformSuite({ backend: "ceph", fill: writeStandInSources });
});
