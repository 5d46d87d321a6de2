import { sortedNodes } from "../../../model/cluster/shape";
import type { PhaseDefinition } from "../../../model/phase";
import { prepareMachines, removeMachines, removeNode, startNode } from "./tasks";

export const phase: PhaseDefinition = {
  name: "machines",
  level: "Run, on the sandbox",
  tasks: [prepareMachines, startNode, removeNode, removeMachines],
  plan: ({ driver, nodes }) => ({
    perimeter: { nodeCleanup: removeMachines.call() },
    steps: [
      { kind: "tasks", tasks: [{ name: "network", ...prepareMachines.call({ driver }) }] },
      {
        kind: "tasks",
        tasks: sortedNodes(nodes).map(({ name, resources, disks }) => ({
          name: `node/${name}`,
          ...startNode.call({ node: name, resources, disks }, removeNode),
        })),
      },
    ],
    gate: { checks: [{ kind: "machines-running" }], timeoutSeconds: 120 },
  }),
};
