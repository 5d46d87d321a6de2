// What is set up for a test on real programs. Anything that one test alone needs goes in its `<name>.prepare.ts`.
import type { SetupOptions, ToolName } from "../../adapters/toolchain";
import { installSystemPackages, type SystemPackages } from "../../adapters/toolchain/apt";
import { allFinished } from "../../adapters/toolchain/cache";
import { findOnPath } from "../../adapters/toolchain/search-path";
import { isLinuxRoot } from "../closed-network";
import { ensureParts, PART_NAMES, prepareSandbox, type Part } from "./parts";
import { builtInPhase } from "../../components/catalogue";
import { PHASE_NAMES } from "../../model/topology/graph";

/** `quick-sandbox` is `sandbox` without the phases that the e2e suite leaves to the slow one. */
export type Need = Part | ToolName | "quick-sandbox";

export const SLOW_PHASES: readonly string[] = PHASE_NAMES.filter((name) => builtInPhase(name).slow);

/**
 * The suites that need no root and dial nothing but loopback, so that they are safe outside a closed network. Each has
 * what set-up gets for it, and the programs that only root could install.
 */
const WITHOUT_ROOT: readonly { files: RegExp; needs: readonly Need[]; packages?: SystemPackages }[] = [
  { files: /\/e2e\/inert-inventory\.test/, needs: [] },
  { files: /\/e2e\/pulumi-plugins\.test/, needs: ["core"] },
  { files: /\/e2e\/portal-page\.test/, needs: [], packages: { chromium: "chromium" } },
  { files: /\/e2e\/lima-template\.test/, needs: ["lima"], packages: { "qemu-img": "qemu-utils" } },
  // The test API server runs on Linux alone, under setpriv.
  {
    files: /\/e2e\/(access|address-pool|drain|parallel-upgrade|perimeter-wipe)\.test/,
    needs: ["api-server"],
    packages: { setpriv: "util-linux" },
  },
];

const withoutRoot = (file: string): (typeof WITHOUT_ROOT)[number] | undefined =>
  WITHOUT_ROOT.find(({ files }) => files.test(file));

/** What this machine lacks to run a file of the e2e or slow suite, if anything. */
export function lackOf(file: string, asRoot: boolean = isLinuxRoot()): string | undefined {
  if (asRoot) return undefined;
  const row = withoutRoot(file);
  if (!row) return "root on Linux";
  return Object.keys(row.packages ?? {}).find((program) => !findOnPath(program));
}

/** The first row that matches a file decides. */
const NEEDS: readonly (readonly [RegExp, readonly Need[]])[] = [
  [/\/lima-vm\.test/, ["tests"]],
  [/\/lima-kubernetes\.test/, ["core", "tests"]],
  [/\/(stock-machine|delivery)\.test/, []],
  [/\/alertmanager\.test/, ["core"]],
  [/\/e2e\/digests\.test/, ["tests"]],
  [/\/e2e\/(bare-pulumi|checks|discovery|sources|stored-state)\.test/, ["core", "tests"]],
  [
    /\/slow\/(added-phase|addons-api|built-digests-api|chart-sources|charts-api|closing-api|helm-oracle|crds|data-guards|history|keeping|ownership|passphrase-files|plan-contract-api|pod-security-api|probes|rotation-api|scope-api)\.test/,
    ["core", "tests"],
  ],
  [
    /\/test\/(e2e\/[^/]+$|slow\/(bundle-images|kubeadm-validation|reach|side-by-side)\.test)/,
    ["core", "tests", "quick-sandbox"],
  ],
  [/\/slow\/(image-builds|platform-run)\.test/, [...PART_NAMES, "chromium"]],
  // Its servers pull from a mirror, which its own set-up fills.
  [/\/slow\/closed-platform\.test/, ["core", "tests", "quick-sandbox"]],
];

export function needsOf(files: readonly string[]): Need[] {
  const usual: Need[] = [...PART_NAMES.filter((part) => part !== "platform"), "chromium"];
  const of = (file: string): readonly Need[] | undefined =>
    withoutRoot(file)?.needs ?? NEEDS.find(([pattern]) => pattern.test(file))?.[1];
  return [...new Set(files.flatMap((file) => of(file) ?? usual))];
}

export async function ensureNeedsOf(files: readonly string[], options: SetupOptions): Promise<void> {
  const needs = needsOf(files);
  const packages = files.map((file) => withoutRoot(file)?.packages ?? {});
  await allFinished([
    installSystemPackages(Object.assign({}, ...packages), options.progress),
    ensureParts(
      needs.filter((need) => need !== "quick-sandbox"),
      options,
    ),
    ...(needs.includes("quick-sandbox") ? [prepareSandbox(options.progress, SLOW_PHASES)] : []),
  ]);
}
