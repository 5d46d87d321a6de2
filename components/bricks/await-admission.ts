import { z } from "zod";
import { clusterOf } from "../../adapters/kube/credentials";
import { describeFailure } from "../../adapters/system/process";
import { NestorError } from "../../model/common/errors";
import { describeRef, refOf, type KubeObject } from "../../model/phase/kube-object";
import { defineTask, shaped } from "../runner/task";
import { poll } from "../../adapters/system/wait";

const PATIENCE_SECONDS = 180;
const DRY_RUN = ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"];
/** The webhook gave no verdict, or the kind is not served yet. Any other refusal is final. */
const NOT_READY = /failed calling webhook|no matches for kind|could not find the requested resource|no answer in time/;

const schema = z.object({ object: shaped<KubeObject>({ kind: z.string() }) });

/** Offers an object in a dry run until its webhooks answer. */
export const offerObject = defineTask("await-admission", schema, async ({ stack, input: { object }, progress }) => {
  const kubectl = await clusterOf(stack);
  const offer = async (): Promise<string> => {
    const outcome = await kubectl.attempt(DRY_RUN, { input: JSON.stringify(object), timeoutSeconds: 45 });
    const refusal = outcome.exitCode === 0 ? "" : describeFailure(outcome);
    if (NOT_READY.test(refusal)) progress(`waiting for the webhook of ${object.kind}`);
    return refusal;
  };
  const cause = await poll({ seconds: PATIENCE_SECONDS, pauseMs: 2000 }, offer, (seen) => !NOT_READY.test(seen));
  if (cause) throw new NestorError(`The cluster does not admit ${describeRef(refOf(object))}: ${cause}`);
});
