import { z } from "zod";
import { clusterOf } from "../../../adapters/kube/credentials";
import { asAdmin } from "../../../adapters/kube/gitea/admin";
import { removeRepository, seedRepository } from "../../../adapters/kube/gitea/seed";
import { removeFromGitea, withGitea } from "../../../adapters/kube/gitea/server";
import { readKey, setOwnKeys } from "../../../adapters/kube/keys";
import { refuseSeedOnOtherKind, webhookSecretOf, type Seed } from "../../../model/phase/gitea";
import { defineTask, shaped } from "../../runner/task";

const seed = shaped<Seed>({ variant: z.enum(["toy", "apps"]), organisation: z.string(), repository: z.string() });
const sharedKeys = z.object({
  secret: z.object({ namespace: z.string(), name: z.string() }),
  keys: z.array(z.string()),
});

export const writeSeed = defineTask("seed-repository", seed, async ({ stack, input: seed, log }) => {
  refuseSeedOnOtherKind(stack.topology, seed.variant);
  const secret = await readKey(await clusterOf(stack), webhookSecretOf(stack.topology), "secret");
  const written = await withGitea(stack, (server) => seedRepository(asAdmin(server), seed, secret));
  log(`${seed.organisation}/${seed.repository}: wrote ${written.join(", ") || "no file"}`);
});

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
