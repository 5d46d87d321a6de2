import { z } from "zod";
import { runPlaybook } from "../../../adapters/ansible/run";
import { defineTask } from "../../runner/task";

/** The provisioner deletes each volume's folder. This is for those whose deletion had to be forced. */
export const clearVolumes = defineTask(
  "clear-local-volumes",
  z.object({ folder: z.string() }),
  async ({ stack, input, log }) => {
    const limit = stack.topology.nodes.map(({ name }) => name);
    await runPlaybook(stack, "clear-local-volumes", { vars: { volumes_folder: input.folder }, limit, log });
  },
);
