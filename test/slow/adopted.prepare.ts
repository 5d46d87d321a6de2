import { gather } from "../../adapters/upstream/mirror/fill";
import { resolveVersion } from "../../model/topology/versions";
import { networkImages } from "../../model/upstream/images/cluster";
import { runScript } from "../../tools/script";
import { LATER_MINORS, ORIGINAL_CILIUM } from "../support/by-hand";

runScript(async () => {
  const versions = LATER_MINORS.map((minor) => resolveVersion(minor, "bundle"));
  await gather({ versions, images: networkImages("cilium", ORIGINAL_CILIUM) }, { progress: console.error });
});
