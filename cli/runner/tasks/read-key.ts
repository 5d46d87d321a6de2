import { clusterOf } from "../../../adapters/credentials";
import { NestorError } from "../../../model/errors";
import { describeRef, type ObjectRef } from "../../../model/kube-object";
import type { RunnerTask } from "../task";

/** Returns one value of a ConfigMap or a Secret that an operator wrote. */
export const task: RunnerTask<{ object: ObjectRef; key: string }> = async ({ stack, input: { object, key } }) => {
  const found = await (await clusterOf(stack)).get<{ kind: string; data?: Record<string, string> }>(object);
  const value = found?.data?.[key];
  if (!value)
    throw new NestorError(`${describeRef(object)} has no ${key}. Read the log of the operator that writes it.`);
  return found.kind === "Secret" ? Buffer.from(value, "base64").toString() : value;
};
