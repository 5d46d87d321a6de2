import { z } from "zod";
import { runPlaybook } from "../../../adapters/ansible/run";
import { defineTask } from "../../runner/task";

const schema = z.object({ folder: z.string() });

/** The provisioner deletes each volume's folder. This is for those whose deletion had to be forced. */
export const clearVolumes = defineTask("clear-local-volumes", schema, async ({ stack, input, log }) => {
  const limit = stack.topology.nodes.map(({ name }) => name);
  await runPlaybook(stack, "clear-local-volumes", { vars: { volumes_folder: input.folder }, limit, log });
});
