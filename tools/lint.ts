// npm run lint [-- LINTER…]
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { attempt, run } from "../adapters/system/process";
import { packageRoot, toolPath } from "../adapters/system/project";
import { UsageError } from "../model/common/errors";
import { runScript } from "./script";
import { ensureTools, type ToolName } from "../adapters/toolchain";

interface Linter {
  readonly name: string;
  /** From set-up. The others come with npm. */
  readonly tools?: readonly ToolName[];
  readonly cwd?: string;
  args(): string[] | Promise<string[]>;
}

async function shellScripts(): Promise<string[]> {
  const listing = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: packageRoot,
  });
  return listing
    .split("\0")
    .map((file) => path.join(packageRoot, file))
    .filter((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile())
    .filter((file) => file.endsWith(".sh") || /^#!.*\b(ba)?sh\b/.test(fs.readFileSync(file, "utf8")));
}

/** The slowest first. */
const LINTERS: readonly Linter[] = [
  { name: "tsc", args: () => ["--project", "."] },
  {
    name: "ansible-lint",
    tools: ["ansible-lint"],
    cwd: "artifacts/ansible",
    // The roles are private to our playbooks, and share their variables on purpose.
    args: () => ["--offline", "--nocolor", "-q", "-x", "var-naming[no-role-prefix]"],
  },
  { name: "eslint", args: () => ["--max-warnings=0", "."] },
  { name: "prettier", args: () => ["--check", "--log-level=warn", "."] },
  // The portal's script has the browser's globals, which nothing else may see.
  { name: "tsc", args: () => ["--project", "artifacts/portal/browser"] },
  { name: "shellcheck", tools: ["shellcheck"], args: shellScripts },
  // It hands each step's script to shellcheck.
  {
    name: "actionlint",
    tools: ["actionlint", "shellcheck"],
    args: () => ["-shellcheck", toolPath("shellcheck", packageRoot)],
  },
  { name: "ruff", tools: ["ruff"], args: () => ["check", "--no-cache", "--quiet", "."] },
];

async function passes({ name, tools, cwd = ".", args }: Linter): Promise<boolean> {
  const program = tools ? toolPath(name, packageRoot) : path.join(packageRoot, "node_modules", ".bin", name);
  // ansible-lint looks for the rest of its own environment on PATH.
  const env = { PATH: `${path.dirname(fs.realpathSync(program))}${path.delimiter}${process.env.PATH}` };
  const outcome = await attempt(program, await args(), { cwd: path.join(packageRoot, cwd), env });
  console.log(outcome.exitCode === 0 ? `${name}: ok` : `${name}: FAILED\n${outcome.stdout}\n${outcome.stderr}`);
  return outcome.exitCode === 0;
}

runScript(async (names) => {
  const known = [...new Set(LINTERS.map(({ name }) => name))];
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw new UsageError(`Unknown linter ${unknown}. Choose from: ${known.join(", ")}.`);
  const queue = LINTERS.filter(({ name }) => names.length === 0 || names.includes(name));
  const needed = queue.flatMap(({ tools }) => tools ?? []);
  await ensureTools(needed, { root: packageRoot, progress: console.error });

  const results: boolean[] = [];
  const worker = async (): Promise<void> => {
    for (let linter; (linter = queue.shift());) results.push(await passes(linter));
  };
  await Promise.all(Array.from({ length: os.availableParallelism() }, worker));
  return results.every(Boolean) ? 0 : 1;
});
