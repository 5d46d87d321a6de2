// npm run bench [-- ROW… --runs N --floor PATH --sources FOLDER]
import { Argument, Command, InvalidArgumentError } from "commander";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { attempt, run } from "../../adapters/system/process";
import { packageRoot } from "../../adapters/system/project";
import { messageOf } from "../../model/common/errors";
import { inClosedNetwork, isLinuxRoot } from "../closed-network";
import { runScript } from "../script";
import { ENGINE_TOOLS, ensureTools, type SetupOptions } from "../../adapters/toolchain";
import { buildOnce } from "../../adapters/toolchain/cache";
import { ensureParts } from "../setup/parts";
import { medianOf, type Sample } from "./measure";
import { ROWS, tableOf, type Measure, type Medians } from "./rows";
import { TRIALS, type Bench, type Trial } from "./trials";
import { Workspace } from "./workspace";

interface Options {
  readonly runs: number;
  readonly floor: string;
  readonly sources: string;
}

const progress = console.error;

function positiveCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(text);
}

function obstacleTo({ needs }: Trial, options: Options): string | undefined {
  if (needs === undefined || needs === "engine") return undefined;
  if (!isLinuxRoot()) return "it needs root on Linux";
  return needs === "sandbox" || fs.existsSync(options[needs])
    ? undefined
    : `there is no ${options[needs]} (see --${needs})`;
}

async function setUp(trials: readonly Trial[], floor: string, options: SetupOptions): Promise<void> {
  const needed = new Set(trials.map(({ needs }) => needs));
  if (needed.has("engine")) await ensureTools([...ENGINE_TOOLS, "helm"], options);
  if (needed.has("sandbox") || needed.has("sources")) await ensureParts(["core", "sandbox"], options);
  if (!needed.has("floor")) return;
  process.env.FLOOR_DIR ??= await buildOnce(
    { name: "floor", pins: fs.readFileSync(floor, "utf8") },
    progress,
    async (FLOOR_DIR) => {
      progress("floor: building its nodes' root filesystem and images");
      await run("bash", [floor, "build"], { env: { FLOOR_DIR } });
    },
  );
}

/** Each run takes every trial in turn, so that a machine's slow spell weighs on work and baseline alike. */
async function sample(
  trials: readonly Trial[],
  runs: number,
  bench: Omit<Bench, "record">,
): Promise<[Medians, boolean]> {
  const samples = new Map<Measure, Sample[]>();
  const record = (measure: Measure, taken: Sample): void => {
    progress(`  ${measure}: ${taken.seconds.toFixed(2)} s`);
    samples.set(measure, [...(samples.get(measure) ?? []), taken]);
  };
  const working = new Set(trials);
  // Ctrl-C ends the command under way, and the trial then takes its cluster down.
  process.on("SIGINT", () => working.clear());
  for (let count = 1; count <= runs; count++) {
    for (const trial of working) {
      progress(`run ${count} of ${runs}: ${trial.measures.filter(bench.wants).join(", ")}`);
      try {
        if (count === 1) await trial.prepare?.(bench.workspace);
        await trial.run({ ...bench, record });
      } catch (error) {
        progress(messageOf(error));
        working.delete(trial);
      }
    }
  }
  const medians = Object.fromEntries([...samples].map(([measure, taken]) => [measure, medianOf(taken)]));
  return [medians, working.size === trials.length];
}

function hasOnlyLoopback(): boolean {
  return Object.values(os.networkInterfaces()).every((addresses) => addresses?.every(({ internal }) => internal));
}

runScript(async (args) => {
  const command = new Command("npm run bench --")
    .addArgument(new Argument("[rows...]", "only these rows").choices(ROWS.map(({ work }) => work)))
    .option("--runs <count>", "runs behind each median", positiveCount, 3)
    .option(
      "--floor <script>",
      "kubeadm by hand: takes build, up N and down",
      path.resolve(packageRoot, "../shared/floor/floor.sh"),
    )
    .option(
      "--sources <folder>",
      "manifests whose CRDs make the real size",
      path.resolve(packageRoot, "../shared/sources"),
    )
    .parse(args, { from: "user" });
  const options = command.opts<Options>();
  const { runs, sources } = options;
  const floor = path.resolve(options.floor);
  const rows = ROWS.filter(({ work }) => command.args.length === 0 || command.args.includes(work));
  const wants = (measure: Measure): boolean => rows.some(({ work, baseline }) => [work, baseline].includes(measure));
  const chosen = TRIALS.filter(({ measures }) => measures.some(wants));
  const trials = chosen.filter((trial) => !obstacleTo(trial, options));

  await setUp(trials, floor, { root: packageRoot, progress });
  if (isLinuxRoot() && !hasOnlyLoopback()) {
    process.on("SIGINT", () => undefined);
    const again = inClosedNetwork(process.execPath, [...process.execArgv, ...process.argv.slice(1)]);
    return (await attempt(...again, { interactive: true })).exitCode;
  }
  for (const trial of chosen.filter((candidate) => !trials.includes(candidate))) {
    progress(`Skipping ${trial.measures.join(", ")}: ${obstacleTo(trial, options)}.`);
  }

  const workspace = new Workspace();
  try {
    await setUp(trials, floor, { root: workspace.root, progress });
    const [medians, allWorked] = await sample(trials, runs, { workspace, floor, sources, wants });
    const machine = `${os.availableParallelism()} cores (${os.cpus()[0]?.model}), ${Math.round(os.totalmem() / 2 ** 30)} GiB`;
    console.log(`Medians of ${runs} on ${machine}, Node ${process.version}.\n\n${tableOf(rows, medians)}`);
    return allWorked ? 0 : 1;
  } finally {
    workspace.remove();
  }
});
