import type { PhaseDefinition } from "../model/phase";

export const phase: PhaseDefinition = {
  name: "machines",
  plan: ({ driver, nodes }) => ({
    perimeter: { nodeCleanup: { run: "remove-machines" } },
    steps: [
      { kind: "tasks", tasks: [{ name: "network", run: "prepare-machines", input: { driver } }] },
      {
        kind: "tasks",
        tasks: nodes.map(({ name, resources, disks }) => ({
          name: `node/${name}`,
          run: "start-machine",
          undo: "remove-machine",
          input: { node: name, resources, disks },
        })),
      },
    ],
    gate: { checks: [{ kind: "machines-running" }], timeoutSeconds: 120 },
  }),
};
