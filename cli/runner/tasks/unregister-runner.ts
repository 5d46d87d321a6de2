import { asAdmin } from "../../../adapters/gitea/admin";
import { removeFromGitea } from "../../../adapters/gitea/server";
import type { RunnerTask } from "../task";

const RUNNERS = "/admin/actions/runners";

export const task: RunnerTask<{ name: string }> = (context) =>
  removeFromGitea(context, `the runner ${context.input.name}`, async (server) => {
    const api = asAdmin(server);
    const { runners } = await api.send<{ runners: { id: number; name: string }[] | null }>("GET", RUNNERS);
    for (const { id, name } of runners ?? []) if (name === context.input.name) await api.remove(`${RUNNERS}/${id}`);
  });
