import { refreshCopies } from "../../adapters/backup/node-copies";
import { readState } from "../../adapters/engine/state";
import { operatorName } from "../../adapters/hosts/change";
import { describeHold, liveHolds, setHold } from "../../adapters/stack/holds";
import { Refusal, UsageError } from "../../model/common/errors";
import { secondsIn } from "../../model/engine/object-changes";
import { recordedPhases } from "../../model/engine/state";
import { namesOfPhase } from "../../model/topology/addons";
import type { CommandRunner, Invocation } from "../command";
import { warn } from "../invocation";
import { textOption } from "../options";
import { requirePhase } from "../runs/scope";

const LONGEST = "90d";

function termsOf(options: Invocation["options"]): { until: string; reason: string } | undefined {
  const [time, reason] = [textOption(options, "for"), textOption(options, "reason")?.trim()];
  if (options.release && (time ?? reason) !== undefined) throw new UsageError("--release takes no --for or --reason.");
  if (options.release) return undefined;
  if (time === undefined || !reason) throw new UsageError("Give --for and --reason, or --release.");
  const seconds = /^(\d+[smhdw])+$/.test(time) ? secondsIn(time) : 0;
  if (seconds === 0 || seconds > secondsIn(LONGEST))
    throw new UsageError(
      `--for takes a time of up to ${LONGEST}, such as 30m, 24h or 7d, not ${JSON.stringify(time)}.`,
    );
  if (/\p{Cc}/u.test(reason) || reason.length > 200)
    throw new UsageError("--reason takes one line of up to 200 characters.");
  return { until: new Date(Date.now() + seconds * 1000).toISOString(), reason };
}

export const run: CommandRunner = async (invocation) => {
  const [phase = ""] = invocation.args;
  const terms = termsOf(invocation.options);
  const stack = await invocation.stack();
  const names = namesOfPhase(stack.topology, phase);
  const earlier = liveHolds(stack).filter((hold) => names.includes(hold.phase));
  if (earlier.length === 0) requirePhase(stack, phase);
  if (!terms) {
    for (const hold of earlier) await setHold(stack, hold.phase);
    if (earlier.length > 0) (await refreshCopies(stack)).forEach(warn);
    return invocation.report({ stack: stack.name, holds: liveHolds(stack) }, () =>
      earlier.length > 0
        ? `${phase} is released. The next \`up\` applies the file, which undoes edits made by hand: preview first.`
        : `${phase} is not held.`,
    );
  }
  // Under the name that state has, which a clone with an older file knows too.
  const mounted = recordedPhases(readState(stack).resources ?? []).find(({ name }) => names.includes(name));
  if (!mounted) throw new Refusal(`${phase} is not mounted, so there is nothing to hold. \`up --skip\` leaves it out.`);
  const hold = { ...terms, by: operatorName() };
  await setHold(stack, mounted.name, hold);
  // `stack recover` must find it.
  (await refreshCopies(stack)).forEach(warn);
  invocation.report(
    { stack: stack.name, holds: liveHolds(stack) },
    () => `${phase} is ${describeHold({ phase, ...hold })}`,
  );
};
