import { z } from "zod";
import { clusterOf } from "../../../adapters/kube/credentials";
import { asAdmin } from "../../../adapters/kube/gitea/admin";
import { manifestsIn, removeRepository, seedRepository } from "../../../adapters/kube/gitea/seed";
import { removeFromGitea, withGitea } from "../../../adapters/kube/gitea/server";
import { readKey, setOwnKeys } from "../../../adapters/kube/keys";
import { hasReadyPod } from "../../../adapters/kube/kubectl";
import { NestorError, Refusal } from "../../../model/common/errors";
import {
  applicationNameOf,
  GITEA,
  refuseSeedOnOtherKind,
  webhookSecretOf,
  type Seed,
} from "../../../model/phase/gitea";
import { defineTask, shaped, type PlanContext, type TaskDefinition } from "../../runner/task";

const seed = shaped<Seed>({ variant: z.enum(["toy", "apps"]), organisation: z.string(), repository: z.string() });
const sharedKeys = z.object({
  secret: z.object({ namespace: z.string(), name: z.string() }),
  keys: z.array(z.string()),
  value: z.string().optional(),
});

/** Applications that were left in the repository would overwrite those that have taken their place. */
async function reviewExistingApps({ stack, input: seed }: PlanContext<Seed>): Promise<string[]> {
  const [client, { gitea }] = [await clusterOf(stack), stack.topology];
  const root = { resource: "application.argoproj.io", namespace: gitea.argocdNamespace, name: applicationNameOf(seed) };
  if (seed.variant !== "apps" || (await client.get(root))) return [];
  // On a first mount, the task itself comes to this before Argo CD is told of the repository.
  if (!(await hasReadyPod(client, { namespace: gitea.namespace, name: GITEA.deployment }))) return [];
  const files = await withGitea(stack, (server) => manifestsIn(asAdmin(server), seed));
  if (files.length === 0) return [];
  const held = `${seed.organisation}/${seed.repository} already holds ${files.join(", ")}`;
  if (gitea.syncsExistingApps) return [`${held}, which Argo CD applies`];
  throw new Refusal(
    `${held}, which Argo CD would apply over the Applications that run now. Take gitops-seed out of the layers, ` +
      "delete those files, or set `gitea.sync_existing_apps: true`.",
  );
}

export const writeSeed: TaskDefinition<Seed> = {
  ...defineTask("seed-repository", seed, async ({ stack, phase, input: seed, log }) => {
    refuseSeedOnOtherKind(stack.topology, seed.variant);
    await reviewExistingApps({ stack, phase, input: seed });
    const secret = await readKey(await clusterOf(stack), webhookSecretOf(stack.topology), "secret");
    const written = await withGitea(stack, (server) => seedRepository(asAdmin(server), seed, secret));
    log(`${seed.organisation}/${seed.repository}: wrote ${written.join(", ") || "no file"}`);
  }),
  foresee: (context) =>
    reviewExistingApps(context).catch((error: unknown) => {
      if (error instanceof Refusal || !(error instanceof NestorError)) throw error;
      return [`what its repository already holds is unconfirmed: ${error.message}`];
    }),
};

export const removeSeed = defineTask("remove-repository", seed, (context) => {
  const seed = context.input;
  return removeFromGitea(context, `${seed.organisation}/${seed.repository}`, (server) =>
    removeRepository(asAdmin(server), seed),
  );
});

/** Argo CD writes keys of its own into that Secret, so no resource can declare it whole. */
export const shareSecret = defineTask("share-webhook-secret", sharedKeys, async ({ stack, phase, input }) => {
  const kubectl = await clusterOf(stack);
  const value = await readKey(kubectl, webhookSecretOf(stack.topology), "secret");
  await setOwnKeys(kubectl, input.secret, `nestor-${phase}`, Object.fromEntries(input.keys.map((key) => [key, value])));
});

export const withdrawSecret = defineTask(
  "withdraw-webhook-secret",
  sharedKeys,
  async ({ stack, phase, input: { secret } }) => {
    const kubectl = await clusterOf(stack);
    if (await kubectl.get({ resource: "secret", ...secret })) await setOwnKeys(kubectl, secret, `nestor-${phase}`, {});
  },
);
