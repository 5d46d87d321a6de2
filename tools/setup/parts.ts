// All that set-up makes for sandbox nodes.
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { ensureSandboxImage } from "../../adapters/machines/sandbox/node-image";
import { ensureTools, SSH_PACKAGES, type Progress, type SetupOptions } from "../../adapters/toolchain";
import { readTopologyFile } from "../../adapters/stack/topology-file";
import { plansOf } from "../../components/catalogue";
import { networkImages } from "../../model/upstream/images/cluster";
import { imagesOf } from "../../model/phase/plan-contents";
import { installSystemPackages } from "../../adapters/toolchain/apt";
import { allFinished } from "../../adapters/toolchain/cache";
import { RUN_TOOLS, TEST_TOOLS, TOOLS, type ToolName } from "../../adapters/toolchain/catalogue";
import { findOnPath } from "../../adapters/toolchain/search-path";
import { UsageError } from "../../model/common/errors";
import { isLinuxRoot, requireLinuxRoot } from "../closed-network";
import { brickImages, platformImages } from "../../offline";
import { allPhases } from "../../model/phase/registry";

/** What the example sandbox mounts, but for the phases in `leftOut`. */
export async function prepareSandbox(progress: Progress, leftOut: readonly string[] = []): Promise<void> {
  const { topology } = readTopologyFile(path.join(packageRoot, "topologies", "sandbox.example.yaml"));
  const images = [...plansOf(topology)].flatMap(([phase, plan]) => (leftOut.includes(phase) ? [] : imagesOf(plan)));
  const versions = [topology.kubernetesVersion];
  await ensureSandboxImage({ versions, images: [...networkImages(topology.network.cni), ...images] }, progress);
}

/** Lima is a Mac's only bench. Elsewhere it is linked if the user has it, and not downloaded. */
function coreTools(): ToolName[] {
  const withLima = process.platform === "darwin" || findOnPath("limactl") !== undefined;
  return (Object.keys(RUN_TOOLS) as ToolName[]).filter((name) => name !== "lima" || withLima);
}

const PARTS = {
  core: (options) =>
    allFinished([ensureTools(coreTools(), options), installSystemPackages(SSH_PACKAGES, options.progress)]),
  sandbox: ({ progress }) => prepareSandbox(progress),
  cilium: ({ progress }) => ensureSandboxImage({ versions: [], images: networkImages("cilium") }, progress),
  bricks: ({ progress }) => ensureSandboxImage({ versions: [], images: brickImages() }, progress),
  platform: ({ progress }) => {
    const wheels = allPhases().flatMap(({ builds = [] }) =>
      builds.flatMap((recipe) => (recipe.wheels ? [recipe.wheels] : [])),
    );
    return ensureSandboxImage({ versions: [], images: platformImages(), wheels }, progress);
  },
  tests: (options) =>
    allFinished([
      ensureTools(["lima", ...(Object.keys(TEST_TOOLS) as ToolName[])], options),
      // The tests have limactl create VMs, which needs this.
      installSystemPackages({ "qemu-img": "qemu-utils" }, options.progress),
    ]),
} satisfies Record<string, (options: SetupOptions) => Promise<unknown>>;

export type Part = keyof typeof PARTS;

export const PART_NAMES = Object.keys(PARTS) as Part[];

function isPart(name: string): name is Part {
  return Object.hasOwn(PARTS, name);
}

/** Makes these parts and single tools, all at once. */
export async function ensureParts(names: readonly (Part | ToolName)[], options: SetupOptions): Promise<void> {
  const parts = names.filter(isPart);
  const rootOnly = parts.find((part) => part !== "core");
  if (rootOnly) requireLinuxRoot(`the set-up of ${rootOnly}`);
  const tools = names.filter((name): name is ToolName => !isPart(name));
  await allFinished<unknown>([ensureTools(tools, options), ...parts.map((part) => PARTS[part](options))]);
}

/** What `npm run setup -- NAME…` makes, one stage after the other. */
export function stagesOf(args: readonly string[], asRoot: boolean = isLinuxRoot()): (Part | ToolName)[][] {
  const unknown = args.find((name) => !isPart(name) && !Object.hasOwn(TOOLS, name));
  if (unknown !== undefined) {
    throw new UsageError(
      `Unknown part or tool ${unknown}. The parts are ${PART_NAMES.join(", ")}. ` +
        `The tools are ${Object.keys(TOOLS).join(", ")}.`,
    );
  }
  const names =
    args.length > 0 ? (args as (Part | ToolName)[]) : PART_NAMES.filter((part) => asRoot || part === "core");
  // A sandbox cannot be mounted without the core, and can be before the rest is there.
  const first = names.includes("sandbox")
    ? ["core" as const, "sandbox" as const]
    : names.filter((name) => name === "core");
  const rest = names.filter((name) => !(first as string[]).includes(name));
  return [...first.map((part) => [part]), rest].filter((stage) => stage.length > 0);
}
