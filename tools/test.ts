// npm test [-- FILTER…] and npm run test:slow [-- FILTER…]. A filter is a pattern of file paths, as jest takes it.
// --shard=I/N runs every Nth file. --strict is for a machine with internet access: a skip or a stand-in fails the run.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { filesOf as fetchSource, whyMissing } from "../adapters/upstream/sources/cache";
import { readIfPresent } from "../adapters/system/files";
import { attempt, run } from "../adapters/system/process";
import { cacheRoot, packageRoot } from "../adapters/system/project";
import { SUDO } from "../adapters/system/sudo";
import { messageOf, NestorError, UsageError } from "../model/common/errors";
import { allSources } from "../model/upstream/sources";
import { CLOSED_NETWORK_PACKAGES, inClosedNetwork, isLinuxRoot } from "./closed-network";
import { runScript } from "./script";
import { ensureTools, SSH_PACKAGES } from "../adapters/toolchain";
import { installSystemPackages } from "../adapters/toolchain/apt";
import { allFinished } from "../adapters/toolchain/cache";
import { ensureNeedsOf, lackOf } from "./setup/test-needs";

interface Tally {
  passed: number;
  failed: number;
  /** Their titles, which say what they lacked. */
  skipped: string[];
}

interface JestReport extends Record<`num${"Passed" | "Failed"}Tests` | "numRuntimeErrorTestSuites", number> {
  testResults: { assertionResults: { status: string; fullName: string }[] }[];
}

const JEST = require.resolve("jest/bin/jest");
const QUICK_SUITES = ["unit", "program"];
const TEST_PACKAGES = { ...SSH_PACKAGES, git: "git", curl: "curl", openssl: "openssl", pgrep: "procps" };
const setup = { root: packageRoot, progress: console.error };

/** What --strict does not miss: cases that are not public, and the stand-in that it forbids. */
const EXPECTED_SKIP = /\(lacks (\.\.\/shared\/cases|the stand-in)\b/;

function optionsOf(args: string[]): { names: string[]; strict: boolean; inShard: (index: number) => boolean } {
  const options = { strict: { type: "boolean", default: false }, shard: { type: "string", default: "1/1" } } as const;
  try {
    const { positionals, values } = parseArgs({ args, options, allowPositionals: true });
    const [, shard = 0, shards = 0] = (/^(\d+)\/(\d+)$/.exec(values.shard) ?? []).map(Number);
    if (shard < 1 || shard > shards) throw new Error(`--shard takes I/N, such as 2/8, and not ${values.shard}.`);
    return { names: positionals, strict: values.strict, inShard: (index) => index % shards === shard - 1 };
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

/** Tests have no network, and read upstream's charts and manifests from the cache. */
async function fetchSources(): Promise<void> {
  const missing: string[] = [];
  for (const source of allSources()) {
    if (!(await fetchSource(source, { fetch: true }))) missing.push(`  ${source.id}: ${whyMissing(source.id)}`);
  }
  if (missing.length > 0) throw new NestorError(`--strict needs every chart and manifest:\n${missing.join("\n")}`);
}

async function filesOf(suites: readonly string[], filters: readonly string[]): Promise<string[]> {
  const args = [JEST, ...filters, "--listTests", "--json", "--selectProjects", ...suites];
  const listing = await run(process.execPath, args, { cwd: packageRoot });
  return (JSON.parse(listing.slice(listing.indexOf("["))) as string[]).sort();
}

/** What a test must download, `<name>.prepare.ts` beside it gets while there is still a network. */
async function prepare(testFile: string): Promise<void> {
  const script = testFile.replace(/\.test\.ts$/, ".prepare.ts");
  if (!fs.existsSync(script)) return;
  setup.progress(`Running ${path.relative(packageRoot, script)}`);
  await run(process.execPath, [...process.execArgv, script], { cwd: packageRoot });
}

async function runJest(files: readonly string[], flags: readonly string[], tally: Tally): Promise<void> {
  if (files.length === 0) return;
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-jest-"));
  const outputFile = path.join(folder, "report.json");
  const args = [JEST, ...flags, "--json", "--outputFile", outputFile, "--runTestsByPath", ...files];
  const command = isLinuxRoot() ? inClosedNetwork(process.execPath, args) : ([process.execPath, args] as const);
  // Tests have homes of their own, and must still find the tools. Some are tests of the stand-ins.
  // With SUDO_UID, a test would take the user's own folder of sandboxes.
  const env = { XDG_CACHE_HOME: path.dirname(cacheRoot()), NESTOR_NO_STAND_INS: undefined, SUDO_UID: undefined };
  const { exitCode } = await attempt(command[0], command[1], { cwd: packageRoot, env, interactive: true });
  const report = JSON.parse(readIfPresent(outputFile) ?? "{}") as Partial<JestReport>;
  fs.rmSync(folder, { recursive: true });
  const failed = (report.numFailedTests ?? 0) + (report.numRuntimeErrorTestSuites ?? 0);
  tally.passed += report.numPassedTests ?? 0;
  const tests = report.testResults?.flatMap(({ assertionResults }) => assertionResults) ?? [];
  tally.skipped.push(...tests.filter(({ status }) => status === "pending").map(({ fullName }) => fullName));
  // A jest that crashed has counted nothing.
  tally.failed += Math.max(failed, exitCode === 0 ? 0 : 1);
}

runScript(async (args) => {
  const { names, strict, inShard } = optionsOf(args);
  const [liveSuite = "e2e", ...filters] = names;
  const matching = await Promise.all([
    liveSuite === "e2e" ? filesOf(QUICK_SUITES, filters) : [],
    filesOf([liveSuite], filters),
  ]);
  if (matching.flat().length === 0) throw new UsageError(`No test file matches ${filters.join(" ")}.`);
  const [quick = [], chosen = []] = matching.map((files) => files.filter((_, index) => inShard(index)));
  const live = chosen.filter((file) => !lackOf(file));
  const unfit = chosen.filter((file) => lackOf(file));

  if (strict) {
    process.env.NESTOR_NO_STAND_INS = "1";
    await fetchSources();
  }
  // Under --strict, a tool that an earlier run built is asked for again, and so refused.
  const options = { ...setup, askAgain: strict };
  await allFinished([
    installSystemPackages({ ...TEST_PACKAGES, ...(isLinuxRoot() && CLOSED_NETWORK_PACKAGES) }, setup.progress),
    ensureTools(["runner", "kubectl", "ansible", "helm"], options),
    ensureNeedsOf(live, options),
  ]);

  for (const file of live) await prepare(file);

  const skipped = unfit.map((file) => `all of ${path.relative(packageRoot, file)} (lacks ${lackOf(file)})`);
  const tally: Tally = { passed: 0, failed: 0, skipped };
  await runJest(quick, [`--maxWorkers=${os.availableParallelism()}`], tally);
  // One at a time: a cluster takes the whole machine.
  await runJest(live, ["--runInBand", "--verbose"], tally);
  const isFailure = (title: string): boolean => strict && !EXPECTED_SKIP.test(title);
  for (const title of skipped)
    console.log(`${isFailure(title) ? "Failed, as --strict allows no skip" : "Skipped"}: ${title}`);
  if (unfit.length > 0 && process.platform === "linux")
    console.log(`To run those files too, put this before the command: ${SUDO}`);
  const refused = skipped.filter(isFailure).length;
  console.log(`${tally.passed} passed, ${tally.failed + refused} failed, ${skipped.length - refused} skipped`);
  return tally.failed + refused > 0 ? 1 : 0;
});
