import { setTimeout as pause } from "node:timers/promises";
import { createProject } from "./project";
import { topologyText } from "./topology";

export const MINUTES = 60_000;

const PROGRAM = `import { mountStack } from "./components/base/mount";
import { phases } from "./test/support/brick-phases";
export = () => mountStack({ phases });
`;

export function brickTopology(file: Record<string, unknown> = {}) {
  return topologyText({ disposable: true, machines: { driver: "sandbox" }, layers: ["registry"], ...file });
}

/** Its stack `bricks` is one sandbox node with the registry and the phases of brick-phases.ts. */
export function brickProject() {
  return createProject({ topologies: { bricks: brickTopology() }, index: PROGRAM });
}

export async function eventually(check: () => Promise<void>) {
  for (const deadline = Date.now() + 2 * MINUTES; Date.now() < deadline; await pause(250)) {
    if (
      await check().then(
        () => true,
        () => false,
      )
    )
      return;
  }
  await check();
}
