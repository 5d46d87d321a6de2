import { clusterOf } from "../../adapters/credentials";
import { tracesOf } from "../../adapters/perimeter";
import { plansOf } from "../../components/catalogue";
import { refuseUnlessDisposable } from "../../model/destruction";
import { NestorError, UsageError } from "../../model/errors";
import { withNeeds } from "../../model/graph";
import { suggest } from "../../model/suggestion";
import { reachesIntoCluster } from "../../model/footprint";
import { sequenceOf } from "../../model/sequence";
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

  const needed = new Set(withNeeds([phase], topology.storage.backend));
  await mount(
    stack,
    await prepareToMount(stack),
    sequence.filter((name) => needed.has(name)),
  );
  const phases = phasesToRemove(stack, phase, cascade);
  await unmount(stack, phases);

  const situation = await situationOf(stack);
  for (const [name, { perimeter }] of plansOf(topology)) {
    const canLook = situation.clusterAnswers && reachesIntoCluster({ perimeter, outside: [] });
    const traces = phases.includes(name) && canLook ? await tracesOf(await clusterOf(stack), name, perimeter) : [];
    if (traces.length) throw new NestorError(`The rollback of ${name} left traces: ${traces.join(", ")}.`);
  }
  await mount(stack, situation, phases.toReversed());
  const detail = `The round trip of ${phase} passed: mounted, removed with no trace, mounted again.`;
  invocation.report({ checks: [{ id: `roundtrip/${phase}`, status: "ok", detail }] }, () => detail);
};
