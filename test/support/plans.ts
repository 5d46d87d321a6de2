import { succeeds, type Project } from "./project";

/** What `nestor preview` would do, by phase, leaving out those with nothing to do. */
export async function pendingActions(project: Project, stack: string, env: NodeJS.ProcessEnv = {}) {
  const { stdout } = await succeeds(project.nestor(["preview", "-s", stack, "--json"], { env }));
  const phases: { name: string; action: string }[] = JSON.parse(stdout).phases;
  return Object.fromEntries(phases.filter(({ action }) => action !== "none").map(({ name, action }) => [name, action]));
}

export const targetsOf = (phase: string) => [
  ...["-t", `**::nestor:phase:${phase}::*`],
  ...["-t", `**::nestor:phase:${phase}$**`],
];

export const statePath = (stack: string) => `.nestor/state/.pulumi/stacks/nestor/${stack}.json`;

export function urnsIn(project: Project, stack: string): string[] {
  const { resources = [] } = JSON.parse(project.read(statePath(stack))).checkpoint.latest ?? {};
  return resources.map(({ urn }: { urn: string }) => urn).sort();
}
