import path from "node:path";
import { readIfPresent } from "../../adapters/system/files";
import { messageOf } from "../../model/common/errors";
import type { PhaseDefinition } from "../../model/phase";
import { registerOwn } from "../../model/phase/registry";
import "../catalogue";
import type { StackOutputs } from "./outputs";

export interface MountOptions {
  /** Phases of your own. One that bears a built-in phase's name replaces it. */
  readonly phases?: readonly PhaseDefinition[];
}

/** Global, since the project may import another copy of nestor than the one that is running. */
const shared = globalThis as { nestorCollects?: (phases: readonly PhaseDefinition[]) => never };
const COLLECTED = Symbol("collected");

/** The Pulumi program: mounts the phases of the topology that bears the stack's name. */
export function mountStack({ phases = [] }: MountOptions = {}): Promise<StackOutputs> {
  if (!shared.nestorCollects) return import("./program").then(({ runProgram }) => runProgram(phases));
  registerOwn(phases);
  return shared.nestorCollects(phases);
}

/** Outside the engine: runs the project's program as far as its `mountStack`. Returns why it could not. */
export async function loadOwnPhases(root: string): Promise<string | undefined> {
  const { log } = console;
  // What the program prints must not end up in a command's JSON.
  console.log = console.error;
  shared.nestorCollects = (phases) => {
    registerOwn(phases);
    throw COLLECTED;
  };
  try {
    const main = /^main:\s*["']?([^"'\s]+)/m.exec(readIfPresent(path.join(root, "Pulumi.yaml")) ?? "")?.[1];
    // eslint-disable-next-line @typescript-eslint/no-require-imports
    const program: unknown = main && require(path.resolve(root, main));
    await (typeof program === "function" ? program() : program);
  } catch (error) {
    if (error !== COLLECTED)
      return `your own phases are left out, as the project's program stops before mountStack: ${messageOf(error)}`;
  } finally {
    console.log = log;
    delete shared.nestorCollects;
  }
}
