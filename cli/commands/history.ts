import { receiveHistory, sharesHistory } from "../../adapters/engine/shared-history";
import { ensureTools } from "../../adapters/toolchain";
import { messageOf, UsageError } from "../../model/common/errors";
import { criticalPath } from "../../model/engine/history";
import type { CommandRunner } from "../command";
import { changeList, runsOf, runTable, timeline } from "../history-view";
import { warn } from "../invocation";

const LISTED = 20;

export const run: CommandRunner = async (invocation) => {
  const [id] = invocation.args;
  const stack = await invocation.stack();
  if (sharesHistory(stack)) {
    await ensureTools(["pulumi"], { root: stack.root, progress: console.error });
    await receiveHistory(stack).catch((error) => warn(`other clones' runs may be missing. ${messageOf(error)}`));
  }
  const runs = runsOf(stack);
  const drawn = runs.findLast((past) => (id ? past.id.startsWith(id) : past.phases.length > 0));
  if (id && !drawn) throw new UsageError(`${stack.name} has no run ${id}. \`nestor history\` lists them.`);
  const listed = (id && drawn ? [drawn] : runs).map((past) => ({ ...past, criticalPath: criticalPath(past.phases) }));
  invocation.report({ stack: stack.name, runs: listed }, () =>
    [!id && runTable(runs.slice(-LISTED)), drawn && timeline(drawn), id && drawn && changeList(drawn)]
      .filter(Boolean)
      .join("\n\n"),
  );
};
