import "../../components/catalogue";
import { gather } from "../../adapters/upstream/mirror/fill";
import { runScript } from "../../tools/script";
import { createProject } from "../support/project";
import { needsOf, ONLY_WITH_MIRROR, PLATFORM } from "../support/rebuilt-site";
import { MISSING_SOURCES } from "../support/running-platform";
import { topologyText } from "../support/topology";

runScript(async () => {
  if (MISSING_SOURCES.length > 0) return;
  const project = createProject({
    topologies: { lab: topologyText({ ...PLATFORM, machines: { driver: "sandbox" } }) },
  });
  await gather(await needsOf(project.stack("lab")), { progress: console.error }).finally(project.remove);
  await gather(ONLY_WITH_MIRROR, { progress: console.error });
});
