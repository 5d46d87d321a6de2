import { repairCheckpoint } from "../../adapters/engine/checkpoint";
import { describeLock, engineLocks, holderOf } from "../../adapters/engine/locks";
import { backendOf } from "../../adapters/stack/backend";
import { Refusal } from "../../model/common/errors";
import type { CommandRunner } from "../command";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const locks = engineLocks(stack);
  for (const lock of locks) {
    const holder = holderOf(lock);
    if (holder === "alive") {
      throw new Refusal(`the run that holds ${stack.name} is alive (${describeLock(lock)}). Wait for it, or stop it.`);
    }
    if (holder === "elsewhere" && !invocation.options.force) {
      throw new Refusal(
        `${stack.name} is held from another machine (${describeLock(lock)}), so the run may be alive. ` +
          "Unlock it there or, once you are sure that it has ended, add --force.",
      );
    }
  }
  for (const lock of locks) lock.release();
  // Bare `pulumi` may come next, and stops at a file that the dead run left torn.
  if (locks.length > 0) repairCheckpoint(stack, backendOf(stack));
  const released = locks.map(describeLock);
  const lines = released.map((holder) => `Released the lock of a run that died (${holder}).`);
  invocation.report({ stack: stack.name, released }, () => lines.join("\n") || `${stack.name} is not locked.`);
};
