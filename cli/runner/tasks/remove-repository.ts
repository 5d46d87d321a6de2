import { asAdmin } from "../../../adapters/gitea/admin";
import { removeRepository } from "../../../adapters/gitea/seed";
import { removeFromGitea } from "../../../adapters/gitea/server";
import type { Seed } from "../../../model/gitea";
import type { RunnerTask } from "../task";

export const task: RunnerTask<Seed> = (context) => {
  const seed = context.input;
  return removeFromGitea(context, `${seed.organisation}/${seed.repository}`, (server) =>
    removeRepository(asAdmin(server), seed),
  );
};
