import type { CommandRunner } from "../command";
import { Trial, verdictOf } from "../trials/trial";
import { checkSmoke } from "../trials/web-checks";
import { reportVerdicts } from "../verdict-report";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  return reportVerdicts(invocation, [await verdictOf("smoke", () => Trial.open(stack).then(checkSmoke))]);
};
