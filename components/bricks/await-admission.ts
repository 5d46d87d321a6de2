import { z } from "zod";
import { clusterOf } from "../../adapters/kube/credentials";
import { ApiError } from "../../adapters/kube/connection";
import { messageOf, NestorError, TimedOut } from "../../model/common/errors";
import { describeRef, refOf, type KubeObject } from "../../model/phase/kube-object";
import { defineTask, shaped } from "../runner/task";
import { poll } from "../../adapters/system/wait";

const PATIENCE_SECONDS = 180;

/** The kind is not served yet, or the webhook gave no verdict, which the API server reports as its own error. */
function isNotReady(error: unknown): boolean {
  return error instanceof TimedOut || (error instanceof ApiError && [404, 500, 503, 504].includes(error.status));
}

const schema = z.object({ object: shaped<KubeObject>({ kind: z.string() }) });

/** Offers an object in a dry run until its webhooks answer. */
export const offerObject = defineTask("await-admission", schema, async ({ stack, input: { object }, progress }) => {
  const client = (await clusterOf(stack)).within(() => 45);
  const offer = (): Promise<unknown> =>
    client.apply(object, { dryRun: true }).then(
      () => undefined,
      (error: unknown) => {
        if (isNotReady(error)) progress(`waiting for the webhook of ${object.kind}`);
        return error;
      },
    );
  const cause = await poll({ seconds: PATIENCE_SECONDS, pauseMs: 2000 }, offer, (error) => !isNotReady(error));
  if (cause) throw new NestorError(`The cluster does not admit ${describeRef(refOf(object))}: ${messageOf(cause)}`);
});
