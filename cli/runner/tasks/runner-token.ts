import { tokenFrom } from "../../../adapters/gitea/admin";
import { withGitea } from "../../../adapters/gitea/server";
import type { RunnerTask } from "../task";

/** Gitea gives the same registration token until someone resets it. */
export const task: RunnerTask<unknown> = ({ stack }) =>
  withGitea(stack, (server) => tokenFrom(server, ["actions", "generate-runner-token"]));
