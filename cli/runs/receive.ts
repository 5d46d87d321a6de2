import { backendOf, isShared } from "../../adapters/stack/backend";
import { readRecord } from "../../adapters/stack/identity-record";
import { receiveFiles } from "../../adapters/stack/shared-files";
import { isProdExample, type Stack } from "../../adapters/stack";
import { NestorError, Refusal } from "../../model/common/errors";

/** A backend that is down must not keep a clone that knows the stack from its cluster. */
export async function receive(stack: Stack, warn: (text: string) => void): Promise<void> {
  if (isProdExample(stack)) return;
  if (!isShared(backendOf(stack))) return receiveFiles(stack);
  const { ensureTools } = await import("../../adapters/toolchain");
  await ensureTools(["pulumi"], { root: stack.root, progress: console.error });
  await (await import("../../adapters/engine/shared-stack")).receiveStack(stack).catch((error: unknown) => {
    if (error instanceof Refusal || !(error instanceof NestorError) || !readRecord(stack)) throw error;
    warn(`the identity record may be out of date. ${error.message}`);
  });
}
