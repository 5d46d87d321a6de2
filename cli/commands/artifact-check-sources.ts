import { checkSources } from "../../adapters/upstream/sources/check";
import { refuseChangedSources } from "../../adapters/upstream/sources/trust";
import { plansOf } from "../../components/catalogue";
import { ensureTools } from "../../adapters/toolchain";
import type { CommandRunner } from "../command";
import { reportVerdicts } from "../verdict-report";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const { root, topology } = stack;
  await ensureTools(["helm"], { root, progress: console.error });
  const verdicts = await checkSources(topology, plansOf(topology), console.error);
  refuseChangedSources(stack);
  return reportVerdicts(invocation, verdicts);
};
