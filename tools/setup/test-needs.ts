// What is set up for a test on real programs. Anything that one test alone needs goes in its `<name>.prepare.ts`.
import type { SetupOptions, ToolName } from "../../adapters/toolchain";
import { allFinished } from "../../adapters/toolchain/cache";
import { supplySandbox } from "./node-supply";
import { ensureParts, PART_NAMES, type Part } from "./parts";
import { builtInPhase } from "../../components/catalogue";
import { PHASE_NAMES } from "../../model/topology/graph";

/** `quick-sandbox` is `sandbox` without the phases that the e2e suite leaves to the slow one. */
export type Need = Part | ToolName | "quick-sandbox";

export const SLOW_PHASES: readonly string[] = PHASE_NAMES.filter((name) => builtInPhase(name).slow);

/** The first row that matches a file decides. */
const NEEDS: readonly (readonly [RegExp, readonly Need[]])[] = [
  [/\/lima-(template|vm)\.test/, ["tests"]],
  [/\/lima-kubernetes\.test/, ["core", "tests"]],
  [/\/e2e\/(digests|inert-inventory)\.test/, ["tests"]],
  [/\/e2e\/portal-page\.test/, ["core", "tests", "chromium"]],
  [
    /\/e2e\/(access|bare-pulumi|checks|discovery|drain|parallel-upgrade|perimeter-wipe|pulumi-plugins|sources|stored-state)\.test/,
    ["core", "tests"],
  ],
  [/\/slow\/(added-phase|addons-api|keeping)\.test/, ["core", "tests"]],
  [/\/test\/(e2e\/[^/]+$|slow\/(kubeadm-validation|reach|side-by-side)\.test)/, ["core", "tests", "quick-sandbox"]],
  [/\/slow\/(platform-run|bundle-images)\.test/, [...PART_NAMES, "chromium"]],
];

export function needsOf(files: readonly string[]): Need[] {
  const usual: Need[] = [...PART_NAMES.filter((part) => part !== "platform"), "chromium"];
  return [...new Set(files.flatMap((file) => NEEDS.find(([pattern]) => pattern.test(file))?.[1] ?? usual))];
}

export async function ensureNeedsOf(files: readonly string[], options: SetupOptions): Promise<void> {
  const needs = needsOf(files);
  await allFinished([
    ensureParts(
      needs.filter((need) => need !== "quick-sandbox"),
      options,
    ),
    ...(needs.includes("quick-sandbox") ? [supplySandbox(options.progress, SLOW_PHASES)] : []),
  ]);
}
