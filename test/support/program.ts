import execa from "execa";
import type { Registered } from "./mocked-program";
import type { Project } from "./project";

export interface ProgramRun {
  registered: Registered[];
  refusal?: string;
  /** All that it printed, Pulumi's log included. */
  said: string;
}

export async function runProgram(
  project: Project,
  stack: string,
  { mode = "preview", phases = [], env = {} }: { mode?: "preview" | "up"; phases?: object[]; env?: object } = {},
): Promise<ProgramRun> {
  const args = [
    "-r",
    "./tools/typescript-loader.cjs",
    "test/support/mocked-program.ts",
    stack,
    mode,
    JSON.stringify(phases),
  ];
  const { stdout, all } = await execa("node", args, { cwd: project.root, env: { ...project.env, ...env }, all: true });
  return { ...JSON.parse(stdout.split("\n").at(-1)!), said: all };
}

/** Leaves the checkpoint that the engine would, had it created these resources. */
export function storeState(project: Project, stack: string, resources: readonly Registered[]) {
  const checkpoint = { latest: { resources } };
  project.write(`.nestor/state/.pulumi/stacks/nestor/${stack}.json`, JSON.stringify({ version: 3, checkpoint }));
}
