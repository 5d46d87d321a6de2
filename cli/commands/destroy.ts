import { hasLostState } from "../../adapters/engine/lost-state";
import { readState } from "../../adapters/engine/state";
import { readRecord, refuseChangedDriver } from "../../adapters/stack/identity-record";
import { forgetStackFiles, shareFiles } from "../../adapters/stack/shared-files";
import { provisionerOf } from "../../adapters/cluster/bench";
import { refuseStateWithoutRecord } from "../../components/base/preflight";
import { refuseUnlessDisposable } from "../../model/topology/destruction";
import { recordedPhases } from "../../model/engine/state";
import type { CommandRunner } from "../command";
import { clearBench, resumeEngine } from "../runs/changes";
import { recorded } from "../runs/recording";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  refuseUnlessDisposable(stack.topology, `destroying ${stack.name}`);
  const { resources = [] } = readState(stack);
  refuseStateWithoutRecord(stack, recordedPhases(resources));
  const record = readRecord(stack);
  if (!record) return invocation.report({ stack: stack.name, machines: [] }, () => `${stack.name} has no machines.`);
  refuseChangedDriver(stack, record);

  // A driver finds machines by the stack's random id, so these are its own whatever the cluster's health.
  const machines = (await (await provisionerOf(stack)).list(stack)).map(({ node }) => node);
  await invocation.confirm(`Destroy ${stack.name} (${machines.join(", ") || "no machine left"}), with all its data?`);
  const clearsState = resources.length > 0 && !hasLostState(stack);
  if (clearsState) await setUp(stack, ["pulumi"]);
  await recorded(stack, "destroy", async () => clearBench(stack, clearsState ? await resumeEngine(stack) : undefined));
  forgetStackFiles(stack);
  await shareFiles(stack);
  invocation.report({ stack: stack.name, machines }, () => `${stack.name} is destroyed.`);
};
