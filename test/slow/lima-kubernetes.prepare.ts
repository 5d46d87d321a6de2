// The guest, and the bundle that the test serves to it.
import { ensureLimaGuest } from "../support/debian-guest";
import { createProject, succeeds } from "../support/project";
import { runScript } from "../../tools/script";
import { bundleFor, MIRRORED_VM } from "../support/lima-mirror";

runScript(async () => {
  await ensureLimaGuest([], console.error);
  // It fills the cache, from which the test makes the same bundle with no network.
  const project = createProject({ topologies: { vm: MIRRORED_VM } });
  try {
    await succeeds(bundleFor(project));
  } finally {
    project.remove();
  }
});
