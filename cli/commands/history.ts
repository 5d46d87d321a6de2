import { UsageError } from "../../model/common/errors";
import { criticalPath } from "../../model/engine/history/analysis";
import type { CommandRunner } from "../command";
import { runsOf, runTable, timeline } from "../history-view";

const LISTED = 10;

export const run: CommandRunner = async (invocation) => {
  const [id] = invocation.args;
  const stack = await invocation.stack();
  const runs = runsOf(stack);
  const drawn = runs.findLast((past) => (id ? past.id.startsWith(id) : past.phases.length > 0));
  if (id && !drawn) throw new UsageError(`${stack.name} has no run ${id}. \`nestor history\` lists them.`);
  const listed = (id && drawn ? [drawn] : runs).map((past) => ({ ...past, criticalPath: criticalPath(past.phases) }));
  invocation.report({ stack: stack.name, runs: listed }, () =>
    [...(id ? [] : [runTable(runs.slice(-LISTED))]), ...(drawn ? [timeline(drawn)] : [])].join("\n\n"),
  );
};
