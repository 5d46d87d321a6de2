import { checkSandboxKernel, surveyHosts } from "../../adapters/hosts/survey";
import { readRecord } from "../../adapters/stack/identity-record";
import { projectRoot } from "../../adapters/system/project";
import { isProdExample, selectedStack, type Stack } from "../../adapters/stack";
import type { Verdict } from "../../model/phase/checks";
import { markerOf } from "../../model/hosts/identity";
import { judgeSurvey } from "../../model/hosts/preflight";
import { toolReport } from "../../adapters/toolchain";
import { standInWarning } from "../../adapters/toolchain/stand-ins";
import type { CommandRunner } from "../command";
import { reportVerdicts } from "../verdict-report";

async function preflight(stack: Stack): Promise<Verdict[]> {
  const record = readRecord(stack);
  const skipped = (detail: string): Verdict[] => [{ id: "hosts", status: "skip", detail }];
  if (isProdExample(stack)) return skipped(`${stack.name} is an example, so its hosts are not dialled. Copy it first.`);
  if (stack.topology.kind === "bench" && !record)
    return [...checkSandboxKernel(stack), ...skipped(`${stack.name} has no machines yet`)];
  return judgeSurvey(await surveyHosts(stack), stack.topology, record && markerOf(record));
}

async function checksOf(stack: Stack): Promise<Verdict[]> {
  const detail = stack.topology.kind === "prod" && standInWarning(stack.root);
  return [...(detail ? [{ id: "stand-ins", status: "skip" as const, detail }] : []), ...(await preflight(stack))];
}

export const run: CommandRunner = async (invocation) => {
  const { stack, file } = invocation.options;
  const hosts: Verdict[] =
    (stack ?? file ?? selectedStack(projectRoot()))
      ? await checksOf(await invocation.stack())
      : [{ id: "hosts", status: "skip", detail: "no stack is selected: add -s NAME to check its nodes" }];
  const checks = [...toolReport(projectRoot()), ...hosts];
  reportVerdicts(invocation, checks);
  // A tool that is not set up yet is no fault: the first command that needs it gets it.
  return checks.some(({ status }) => status === "fail") ? 1 : 0;
};
