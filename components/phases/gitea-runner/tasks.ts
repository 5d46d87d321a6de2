import { z } from "zod";
import { asAdmin, tokenFrom } from "../../../adapters/kube/gitea/admin";
import { removeFromGitea, withGitea } from "../../../adapters/kube/gitea/server";
import { defineTask } from "../../runner/task";

/** Gitea gives the same registration token until someone resets it. */
export const runnerToken = defineTask("runner-token", z.object({ name: z.string() }), ({ stack }) =>
  withGitea(stack, (server) => tokenFrom(server, ["actions", "generate-runner-token"])),
);

const RUNNERS = "/admin/actions/runners";

export const unregister = defineTask("unregister-runner", z.object({ name: z.string() }), (context) =>
  removeFromGitea(context, `the runner ${context.input.name}`, async (server) => {
    const api = asAdmin(server);
    const { runners } = await api.send<{ runners: { id: number; name: string }[] | null }>("GET", RUNNERS);
    for (const { id, name } of runners ?? []) if (name === context.input.name) await api.remove(`${RUNNERS}/${id}`);
  }),
);
