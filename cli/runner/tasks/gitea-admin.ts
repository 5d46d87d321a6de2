import { ensureAdmin } from "../../../adapters/gitea/admin";
import { withGitea } from "../../../adapters/gitea/server";
import type { RunnerTask } from "../task";

export const task: RunnerTask<{ adminUser: string; adminEmail: string }> = async ({ stack, input, log }) => {
  const changed = await withGitea(stack, (server) => ensureAdmin(server, input.adminEmail));
  log(changed ? `set the login of ${input.adminUser}` : `${input.adminUser} can already log in`);
};
