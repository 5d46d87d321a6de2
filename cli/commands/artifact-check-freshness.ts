import type { CommandRunner } from "../command";
import { freshnessNow, freshnessText, runsOf } from "../history-view";
import { countOption } from "../options";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const freshness = freshnessNow(stack, runsOf(stack), countOption(invocation.options, "days", 0, 36_500));
  invocation.report({ stack: stack.name, ...freshness }, () => freshnessText(freshness));
  return freshness.verdict === "fresh" ? 0 : 1;
};
