// npm test [-- FILTER…] and npm run test:slow [-- FILTER…]. A filter is a pattern of file paths, as jest takes it.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { readIfPresent } from "../adapters/system/files";
import { attempt, run } from "../adapters/system/process";
import { cacheRoot, packageRoot } from "../adapters/system/project";
import { UsageError } from "../model/common/errors";
import { CLOSED_NETWORK_PACKAGES, inClosedNetwork, isLinuxRoot, requireLinuxRoot } from "./closed-network";
import { runScript } from "./script";
import { ensureTools, SSH_PACKAGES } from "../adapters/toolchain";
import { installSystemPackages } from "../adapters/toolchain/apt";
import { allFinished } from "../adapters/toolchain/cache";
import { ensureNeedsOf } from "./setup/test-needs";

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

async function filesOf(suites: readonly string[], filters: readonly string[]): Promise<string[]> {
  const args = [JEST, ...filters, "--listTests", "--json", "--selectProjects", ...suites];
  const listing = await run(process.execPath, args, { cwd: packageRoot });
  return JSON.parse(listing.slice(listing.indexOf("["))) as string[];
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
  // Tests have homes of their own, and must still find the tools.
  const env = { XDG_CACHE_HOME: path.dirname(cacheRoot()) };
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

runScript(async ([liveSuite = "e2e", ...filters]) => {
  const [quick, live] = await Promise.all([
    liveSuite === "e2e" ? filesOf(QUICK_SUITES, filters) : [],
    filesOf([liveSuite], filters),
  ]);
  if (quick.length + live.length === 0) throw new UsageError(`No test file matches ${filters.join(" ")}.`);
  if (live.length > 0)
    requireLinuxRoot(`the ${liveSuite} tests (\`npm test -- test/unit test/program\` needs no root)`);

  await allFinished([
    installSystemPackages({ ...TEST_PACKAGES, ...(isLinuxRoot() && CLOSED_NETWORK_PACKAGES) }, setup.progress),
    ensureTools(["runner", "kubectl", "ansible", "helm"], setup),
    ensureNeedsOf(live, setup),
  ]);

  for (const file of live) await prepare(file);

  const tally: Tally = { passed: 0, failed: 0, skipped: [] };
  await runJest(quick, [`--maxWorkers=${os.availableParallelism()}`], tally);
  // One at a time: a cluster takes the whole machine.
  await runJest(live, ["--runInBand", "--verbose"], tally);
  for (const title of tally.skipped) console.log(`Skipped: ${title}`);
  console.log(`${tally.passed} passed, ${tally.failed} failed, ${tally.skipped.length} skipped`);
  return tally.failed > 0 ? 1 : 0;
});
