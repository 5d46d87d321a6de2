import { refuseUnlessDisposable } from "../../model/topology/destruction";
import { UsageError } from "../../model/common/errors";
import { dependentsOf } from "../../model/topology/graph";
import { suggest } from "../../model/common/suggestion";
import { needsOf, sequenceOf } from "../../model/phase/sequence";
import type { CommandRunner } from "../command";
import { mount, unmount } from "../runs/changes";
import { prepareToMount } from "../runs/mount-command";
import { phasesToRemove } from "../runs/rollback-plan";
import { situationOf } from "../runs/survey";

export const run: CommandRunner = async (invocation) => {
  const [phase = ""] = invocation.args;
  const cascade = invocation.options.cascade === true;
  const stack = await invocation.stack();
  const { topology } = stack;
  refuseUnlessDisposable(topology, `a round trip of ${phase}`);
  const sequence = sequenceOf(topology);
  if (!sequence.includes(phase))
    throw new UsageError(`${stack.name} has no phase ${phase}. ${suggest(phase, sequence)}`);
  phasesToRemove(stack, phase, cascade);
  await invocation.confirm(`Take ${phase} off ${stack.name}, with its data, and mount it again?`);

  const needed = sequence.filter((name) => name === phase || dependentsOf(name, needsOf(topology)).includes(phase));
  await mount({ ...stack, scope: { only: needed } }, await prepareToMount(stack), "next");
  const phases = phasesToRemove(stack, phase, cascade);
  // A phase's last delete, the task leave-phase, fails if it finds a trace or cannot look for one.
  await unmount(stack, phases);
  await mount({ ...stack, scope: { only: phases.toReversed() } }, await situationOf(stack), "next");
  const detail = `The round trip of ${phase} passed: mounted, removed with no trace, mounted again.`;
  invocation.report({ checks: [{ id: `roundtrip/${phase}`, status: "ok", detail }] }, () => detail);
};
