import { runPlaybook } from "../../../adapters/ansible/run";
import type { RunnerTask } from "../task";

/** The provisioner deletes each volume's folder. This is for those whose deletion had to be forced. */
export const task: RunnerTask<{ folder: string }> = async ({ stack, input, log }) => {
  const limit = stack.topology.nodes.map(({ name }) => name);
  await runPlaybook(stack, "clear-local-volumes", { vars: { volumes_folder: input.folder }, limit, log });
};
