import { z } from "zod";
import { clusterOf } from "../../../adapters/kube/credentials";
import { asAdmin, ensureAdmin, ensurePusher } from "../../../adapters/kube/gitea/admin";
import { ensureRepository } from "../../../adapters/kube/gitea/seed";
import { withGitea } from "../../../adapters/kube/gitea/server";
import { ensureToken } from "../../../adapters/kube/gitea/tokens";
import { argocdPrefixesOf, GITEA, type GiteaToken } from "../../../model/phase/gitea";
import { stringsIn } from "../../../model/upstream/objects";
import { defineTask, shaped, type PlanContext, type TaskDefinition } from "../../runner/task";

const admin = z.object({
  adminUser: z.string(),
  adminEmail: z.string(),
  /** It is read from its Secret. Here, it makes a rotation run the task again. */
  password: z.string().optional(),
});

export const setAdmin = defineTask("gitea-admin", admin, async ({ stack, input, log }) => {
  const changed = await withGitea(stack, (server) => ensureAdmin(server, input.adminEmail));
  log(changed ? `set the login of ${input.adminUser}` : `${input.adminUser} can already log in`);
});

const access = z.object({
  repository: z.object({ organisation: z.string(), repository: z.string() }),
  tokens: z.array(shaped<GiteaToken>({ username: z.string(), generation: z.string() })),
});

type Access = z.infer<typeof access>;

/** For a Gitea that has run with no login. */
async function describeClosing({ stack, input: { repository } }: PlanContext<Access>): Promise<string[]> {
  const [client, { gitea }] = [await clusterOf(stack), stack.topology];
  const exists = (resource: string, name: string): Promise<unknown> =>
    client.get({ resource, namespace: gitea.namespace, name }, { metadataOnly: true });
  if (!(await exists("deployment.apps", GITEA.deployment)) || (await exists("secret", GITEA.pushSecret))) return [];
  const applications = await client.list("application.argoproj.io", { namespace: gitea.argocdNamespace });
  const isUncovered = (url: string): boolean =>
    /^http:\/\/[^/@]*gitea/.test(url) && !argocdPrefixesOf(gitea).some((prefix) => url.startsWith(prefix));
  return [
    "Gitea asks for a login from now on, so a CI job that clones with none must use its job's token",
    `${repository.organisation}/${repository.repository} and the repository of gitops-seed become private, if they are not`,
    ...applications.flatMap(({ metadata, spec }) =>
      stringsIn(spec).some(isUncovered)
        ? `the Application ${metadata.name} gets no token for Gitea until its repoURL starts with ${gitea.serviceUrl}/`
        : [],
    ),
  ];
}

/** The application's repository, the user who pushes to it, and the tokens. */
export const grantAccess: TaskDefinition<Access> = {
  ...defineTask("gitea-access", access, ({ stack, input: { repository, tokens } }) =>
    withGitea(stack, async (server) => {
      await ensureRepository(asAdmin(server), repository);
      await ensurePusher(server, repository);
      for (const token of tokens) await ensureToken(await clusterOf(stack), server, token);
    }),
  ),
  foresee: describeClosing,
};
