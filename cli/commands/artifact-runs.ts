import type { CommandRunner } from "../command";
import { freshnessNow, freshnessText, runsOf, runTable } from "../history-view";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const runs = runsOf(stack);
  const freshness = freshnessNow(stack, runs);
  invocation.report({ stack: stack.name, freshness, runs }, () => `${runTable(runs)}\n\n${freshnessText(freshness)}`);
};
