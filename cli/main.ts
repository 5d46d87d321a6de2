import { Command, CommanderError } from "commander";
import { messageOf, NestorError } from "../model/errors";
import { COMMANDS, GROUPS } from "./catalogue";
import type { CommandRunner, CommandSpec } from "./command";

const USAGE_ERROR = 2;
const STACK_FLAG = ["-s, --stack <name>", "the stack, which reads topologies/<name>.yaml"] as const;
const FILE_FLAG = ["-f, --file <path>", "read this topology file"] as const;
const YES_FLAG = ["-y, --yes", "skip the question, never a proof"] as const;
const JSON_FLAG = ["--json", "print one JSON document"] as const;

async function invoke(spec: CommandSpec, command: Command): Promise<void> {
  const [{ invocationOf }, { run }] = await Promise.all([
    import("./invocation"),
    import(`./commands/${spec.name.replace(" ", "-")}`) as Promise<{ run: CommandRunner }>,
  ]);
  process.exitCode = (await run(invocationOf(spec, command.args, command.optsWithGlobals()))) ?? 0;
}

function groupFor(program: Command, name: string): Command {
  return (
    program.commands.find((command) => command.name() === name) ??
    program
      .command(name)
      .description(GROUPS[name] ?? "")
      .option(...STACK_FLAG)
      .enablePositionalOptions()
  );
}

function declare(program: Command, spec: CommandSpec): void {
  const [first = "", second] = spec.name.split(" ");
  const parent = second ? groupFor(program, first) : program;
  const command = parent.command(second ?? first, { isDefault: spec.isDefault }).description(spec.summary);
  if (spec.arguments) command.arguments(spec.arguments);
  if (spec.stack !== "none") command.option(...STACK_FLAG);
  if (spec.stack === "reads") command.option(...FILE_FLAG);
  if (spec.stack === "changes") command.option(...YES_FLAG);
  if (spec.json) command.option(...JSON_FLAG);
  for (const [flags, help] of Object.entries(spec.options ?? {})) command.option(flags, help);
  if (spec.passThrough) command.passThroughOptions().allowUnknownOption();
  command.addHelpText("after", `\nExamples:\n${spec.examples.map((example) => `  ${example}`).join("\n")}`);
  command.action(() => invoke(spec, command));
}

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : USAGE_ERROR;
  console.error(messageOf(error));
  if (error instanceof NestorError) return error.exitCode;
  if (process.env.NESTOR_DEBUG) console.error(error);
  else console.error("nestor did not expect this. NESTOR_DEBUG=1 shows where it happened.");
  return 1;
}

const program = new Command("nestor")
  .description("Plans a Kubernetes platform from one YAML file, and mounts it phase by phase.")
  .option(...STACK_FLAG)
  .enablePositionalOptions()
  .exitOverride()
  .addHelpText("after", "\nStart with:\n  nestor up -s sandbox\n  nestor access -s sandbox");
for (const spec of COMMANDS) declare(program, spec);

// A reader such as `head` may leave early.
process.stdout.on("error", () => undefined);
program.parseAsync().catch((error: unknown) => (process.exitCode = report(error)));
