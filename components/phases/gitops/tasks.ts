import { z } from "zod";
import { ensureAdmin } from "../../../adapters/gitea/admin";
import { withGitea } from "../../../adapters/gitea/server";
import { defineTask } from "../../runner/task";

export const setAdmin = defineTask(
  "gitea-admin",
  z.object({ adminUser: z.string(), adminEmail: z.string() }),
  async ({ stack, input, log }) => {
    const changed = await withGitea(stack, (server) => ensureAdmin(server, input.adminEmail));
    log(changed ? `set the login of ${input.adminUser}` : `${input.adminUser} can already log in`);
  },
);
