import { checkSources } from "../../adapters/supply/sources/check";
import { plansOf } from "../../components/catalogue";
import { ensureTools } from "../../adapters/toolchain";
import type { CommandRunner } from "../command";
import { reportVerdicts } from "../verdict-report";

export const run: CommandRunner = async (invocation) => {
  const { root, topology } = await invocation.stack();
  await ensureTools(["helm"], { root, progress: console.error });
  return reportVerdicts(invocation, await checkSources(topology, plansOf(topology), console.error));
};
