import fs from "node:fs";
import "../../components/catalogue";
import { gather } from "../../adapters/upstream/mirror/fill";
import { goProgram } from "../../offline/go";
import { runScript } from "../../tools/script";
import { CLOSED_PLATFORM, piecesFor } from "../support/closed-platform";
import { currentMlflow } from "../support/mlflow";
import { createProject } from "../support/project";
import { ONLY_WITH_MIRROR } from "../support/rebuilt-site";
import { MISSING_SOURCES, platformCache } from "../support/running-platform";
import { topologyText } from "../support/topology";

runScript(async () => {
  if (MISSING_SOURCES.length > 0) return;
  // Only on prod do Dagster and Mailpit get a proxy, but MLflow's brings the same image to a bench.
  const project = createProject({
    topologies: { lab: topologyText({ ...CLOSED_PLATFORM, machines: { driver: "sandbox" } }) },
  });
  const cache = await platformCache();
  await piecesFor(project.stack("lab"), cache).finally(() => {
    project.remove();
    fs.rmSync(cache, { recursive: true });
  });
  await gather(ONLY_WITH_MIRROR, { progress: console.error });
  await goProgram("mailpit", console.error);
  await currentMlflow();
});
