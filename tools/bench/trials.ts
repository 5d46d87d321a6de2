import fs from "node:fs";
import path from "node:path";
import { parse, stringify } from "yaml";
import { writeAtomically } from "../../adapters/system/files";
import { packageRoot, toolPath } from "../../adapters/system/project";
import { withDelay } from "./delay";
import { inSequence, type Sample } from "./measure";
import { manifestOf } from "./real-size";
import type { Measure } from "./rows";
import type { Workspace } from "./workspace";

export interface Bench {
  readonly workspace: Workspace;
  readonly floor: string;
  readonly sources: string;
  wants(measure: Measure): boolean;
  record(measure: Measure, sample: Sample): void;
}

/** One sitting, which takes a sample or more of each of its measures. */
export interface Trial {
  readonly measures: readonly Measure[];
  readonly needs?: "engine" | "sandbox" | "floor" | "sources";
  /** Runs once, untimed. */
  prepare?(workspace: Workspace): Promise<void>;
  run(bench: Bench): Promise<void>;
}

const STARTS_PER_RUN = 7;
const STACK = "bench";
const ON_STACK = ["-s", STACK, "--yes"];

const startUp: Trial = {
  measures: ["node", "help", "validate"],
  async prepare(workspace) {
    await workspace.nestor("stack", "validate", "-s", "dirqual");
  },
  async run({ workspace, record }) {
    for (let start = 0; start < STARTS_PER_RUN; start++) {
      record("node", await workspace.run("node", ["-e", "0"]));
      record("help", await workspace.nestor("--help"));
      record("validate", await workspace.nestor("stack", "validate", "-s", "dirqual"));
    }
  },
};

/** As Pulumi runs TypeScript by itself, with type checks off. */
function writeEmptyProgram(folder: string): void {
  const files = {
    "Pulumi.yaml": stringify({ name: "empty", runtime: "nodejs", backend: { url: "file://." } }),
    "tsconfig.json": JSON.stringify({ compilerOptions: { noCheck: true } }),
    "package.json": "{}",
    "index.ts": "export {};",
  };
  for (const [file, text] of Object.entries(files)) writeAtomically(path.join(folder, file), text);
  fs.symlinkSync(path.join(packageRoot, "node_modules"), path.join(folder, "node_modules"));
}

function dirqualWith(count: number): object {
  const example = fs.readFileSync(path.join(packageRoot, "topologies", "dirqual.example.yaml"), "utf8");
  const topology = parse(example, { merge: true }) as { nodes: object[] };
  const nodes = Array.from({ length: count }, (_, index) => ({
    ...(topology.nodes[index] ?? topology.nodes.at(-1)),
    name: `node${index + 1}`,
    address: `192.0.2.${index + 11}`,
  }));
  return { ...topology, nodes };
}

const PREVIEWS = [
  { measure: "preview-empty", folder: "empty", stack: "empty" },
  { measure: "preview-4", folder: "project", stack: "dirqual" },
  { measure: "preview-40", folder: "project", stack: "dirqual-40" },
] as const;

const previews: Trial = {
  measures: PREVIEWS.map(({ measure }) => measure),
  needs: "engine",
  async prepare(workspace) {
    writeEmptyProgram(path.join(workspace.home, "empty"));
    workspace.writeTopology("dirqual-40", dirqualWith(40));
    for (const { folder, stack } of PREVIEWS) {
      await workspace.pulumi(["stack", "init", stack], path.join(workspace.home, folder));
      await workspace.pulumi(["preview", "--stack", stack], path.join(workspace.home, folder));
    }
  },
  async run({ workspace, wants, record }) {
    for (const { measure, folder, stack } of PREVIEWS.filter((preview) => wants(preview.measure))) {
      record(measure, await workspace.pulumi(["preview", "--stack", stack], path.join(workspace.home, folder)));
    }
  },
};

function declareSandbox(workspace: Workspace, count: number, more: object = {}): void {
  const nodes = Array.from({ length: count }, (_, index) => ({
    name: `node${index + 1}`,
    roles: index === 0 ? ["control", "worker"] : ["worker"],
  }));
  workspace.writeTopology(STACK, {
    target_kind: "bench",
    disposable: true,
    machines: { driver: "sandbox" },
    nodes,
    layers: [],
    ...more,
  });
}

function onSandbox(
  measures: readonly Measure[],
  work: (bench: Bench, up: () => Promise<Sample>) => Promise<void>,
): Trial {
  return {
    measures,
    needs: "sandbox",
    async run(bench) {
      try {
        await work(bench, () => bench.workspace.nestor("up", ...ON_STACK));
      } finally {
        await bench.workspace.nestor("destroy", ...ON_STACK);
      }
    },
  };
}

const threeNodes = onSandbox(["cold-3", "idle", "add-worker"], async ({ workspace, wants, record }, up) => {
  declareSandbox(workspace, 3);
  record("cold-3", await up());
  if (wants("idle")) record("idle", await up());
  if (!wants("add-worker")) return;
  declareSandbox(workspace, 4);
  record("add-worker", await up());
});

const farNodes = onSandbox(["cold-far"], async ({ workspace, record }, up) => {
  declareSandbox(workspace, 3);
  record("cold-far", await withDelay(50, up));
});

const twelveNodes = onSandbox(["cold-12"], async ({ workspace, record }, up) => {
  declareSandbox(workspace, 12);
  record("cold-12", await up());
});

const registry = onSandbox(["remount", "rebuild"], async ({ workspace, record }, up) => {
  declareSandbox(workspace, 3, { layers: ["registry"] });
  await up();
  record("remount", inSequence(await workspace.nestor("rollback", "registry", ...ON_STACK), await up()));
  record("rebuild", inSequence(await workspace.nestor("destroy", ...ON_STACK), await up()));
});

const realSize: Trial = {
  ...onSandbox(
    ["real-mount", "real-preview", "real-idle", "real-dry-run"],
    async ({ workspace, sources, record }, up) => {
      const manifest = path.join(workspace.root, "real-size.yaml");
      writeAtomically(manifest, manifestOf(250, sources));
      declareSandbox(workspace, 1);
      await up();
      declareSandbox(workspace, 1, { addons: [{ name: "real-size", manifests: [manifest] }] });
      record("real-mount", await up());
      record("real-preview", await workspace.nestor("preview", "-s", STACK, "--detailed-exitcode"));
      record("real-idle", await up());
      const apply = ["apply", "--server-side", "--dry-run=server", "--force-conflicts", "-f", manifest];
      record("real-dry-run", await workspace.run(toolPath("kubectl", workspace.root), ["--context", STACK, ...apply]));
    },
  ),
  needs: "sources",
};

const tenfold = onSandbox(["mount-50", "mount-500", "plan-50", "plan-500"], async ({ workspace, record }, up) => {
  const manifest = path.join(workspace.root, "tenfold.yaml");
  for (const count of [50, 500] as const) {
    declareSandbox(workspace, 1);
    await up();
    writeAtomically(manifest, manifestOf(count));
    declareSandbox(workspace, 1, { addons: [{ name: "real-size", manifests: [manifest] }] });
    record(`mount-${count}`, await up());
    record(`plan-${count}`, await workspace.nestor("preview", "-s", STACK, "--detailed-exitcode"));
  }
});

function byHand(measure: Measure, count: number): Trial {
  return {
    measures: [measure],
    needs: "floor",
    async run({ workspace, floor, record }) {
      try {
        record(measure, await workspace.run("bash", [floor, "up", String(count)]));
      } finally {
        await workspace.run("bash", [floor, "down"]);
      }
    },
  };
}

export const TRIALS: readonly Trial[] = [
  startUp,
  previews,
  byHand("floor-3", 3),
  threeNodes,
  farNodes,
  registry,
  realSize,
  tenfold,
  byHand("floor-12", 12),
  twelveNodes,
];
