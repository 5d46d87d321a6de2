import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { clusterOf } from "../../adapters/credentials";
import { describeFailure } from "../../adapters/process";
import { NestorError } from "../../model/errors";
import { describeRef, refOf, type KubeObject } from "../../model/kube-object";
import { defineTask, shaped } from "../runner/task";

const PATIENCE_SECONDS = 180;
const DRY_RUN = ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"];
/** The webhook gave no verdict, or the kind is not served yet. Any other refusal is final. */
const NOT_READY = /failed calling webhook|no matches for kind|could not find the requested resource|no answer in time/;

const schema = z.object({ object: shaped<KubeObject>({ kind: z.string() }) });

/** Offers an object in a dry run until its webhooks answer. */
export const offerObject = defineTask("await-admission", schema, async ({ stack, input: { object }, progress }) => {
  const kubectl = await clusterOf(stack);
  for (const end = Date.now() + PATIENCE_SECONDS * 1000; ; await sleep(2000)) {
    const outcome = await kubectl.attempt(DRY_RUN, { input: JSON.stringify(object), timeoutSeconds: 45 });
    if (outcome.exitCode === 0) return;
    const cause = describeFailure(outcome);
    if (!NOT_READY.test(cause) || Date.now() > end) {
      throw new NestorError(`The cluster does not admit ${describeRef(refOf(object))}: ${cause}`);
    }
    progress(`waiting for the webhook of ${object.kind}`);
  }
});
