import { z } from "zod";
import { ensureAdmin } from "../../../adapters/kube/gitea/admin";
import { withGitea } from "../../../adapters/kube/gitea/server";
import { defineTask } from "../../runner/task";

const schema = z.object({ adminUser: z.string(), adminEmail: z.string() });

export const setAdmin = defineTask("gitea-admin", schema, async ({ stack, input, log }) => {
  const changed = await withGitea(stack, (server) => ensureAdmin(server, input.adminEmail));
  log(changed ? `set the login of ${input.adminUser}` : `${input.adminUser} can already log in`);
});
