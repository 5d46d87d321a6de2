import { refuseUnlessDisposable } from "../../model/topology/destruction";
import type { CommandRunner } from "../command";
import { unmount } from "../runs/changes";
import { claimsLostWith, phasesToRemove, requireLiveCluster } from "../runs/rollback-plan";
import { setUpToMount } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const [phase = ""] = invocation.args;
  const { cascade, dryRun } = invocation.options;
  const stack = await invocation.stack();
  refuseUnlessDisposable(stack.topology, `rolling back ${phase}`);
  const phases = phasesToRemove(stack, phase, cascade === true);
  const claims = await claimsLostWith(stack, phases);
  const yours = claims.map((claim) => `\n  Your ${claim} goes too.`).join("");
  const report = (text: string): void =>
    invocation.report(
      {
        stack: stack.name,
        dryRun: dryRun === true,
        phases: phases.map((name) => ({ name, action: "remove" })),
        claims,
      },
      () => text,
    );

  if (phases.length === 0) return report(`${phase} is not mounted on ${stack.name}.`);
  if (dryRun) return report(`Would remove, in this order: ${phases.join(", ")}.${yours}`);
  const data = claims.length > 0 ? `the data, that of your ${claims.join(", ")} included` : "the data";
  await invocation.confirm(`Remove ${phases.join(", ")} from ${stack.name}, with ${data}?`);
  await setUpToMount(stack);
  await requireLiveCluster(stack, phases);
  await unmount(stack, phases);
  report(`Removed ${phases.join(", ")}, and found no trace left.`);
};
