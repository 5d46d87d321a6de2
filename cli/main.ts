import { Command, CommanderError } from "commander";
import { messageOf, NestorError, UsageError } from "../model/common/errors";
import { COMMANDS, GROUPS } from "./catalogue";
import { flagsOf, STACK_FLAG, type CommandRunner, type CommandSpec } from "./command";

const USAGE_ERROR = 2;
const namedStacks = new Set<string>();

/** An alias may hold one `-s`, and the command line another. */
function noteStack(name: string): void {
  namedStacks.add(name);
}

async function invoke(spec: CommandSpec, command: Command): Promise<void> {
  if (namedStacks.size > 1) throw new UsageError(`-s names both ${[...namedStacks].join(" and ")}. Give one stack.`);
  const { openProject, runCommand } = await import("./invocation");
  await openProject();
  const { run } = (await import(`./commands/${spec.name.replace(" ", "-")}`)) as { run: CommandRunner };
  // Node exits 0 when nothing is left to wait for, even if the command has not come to its end.
  process.exitCode = 1;
  process.exitCode = await runCommand(spec, run, command.args, command.optsWithGlobals());
}

function groupFor(program: Command, name: string): Command {
  return (
    program.commands.find((command) => command.name() === name) ??
    program
      .command(name)
      .description(GROUPS[name] ?? "")
      .option(...STACK_FLAG)
      .on("option:stack", noteStack)
      .enablePositionalOptions()
  );
}

async function refuseStrayWord({ args: [word], parent }: Command): Promise<void> {
  if (word === undefined || !parent) return;
  const { suggest } = await import("../model/common/suggestion");
  const names = parent.commands.map((command) => command.name());
  const hint = names.includes(word) ? "Put it before the flags." : suggest(word, names);
  throw new UsageError(`${parent.name()} does not take ${word} here. ${hint}`);
}

function declare(program: Command, spec: CommandSpec): void {
  const [first = "", second] = spec.name.split(" ");
  const parent = second ? groupFor(program, first) : program;
  const command = parent.command(second ?? first, { isDefault: spec.isDefault }).description(spec.summary);
  if (spec.arguments) command.arguments(spec.arguments);
  for (const [flags, help] of flagsOf(spec)) {
    // A list that is given twice must not lose its first half.
    if (flags.endsWith("<phases>")) command.option(flags, help, (value, given: string[] = []) => [...given, value]);
    else command.option(flags, help);
  }
  command.on("option:stack", noteStack);
  // A mistyped name of one of its siblings arrives as an argument.
  if (spec.isDefault && !spec.arguments) command.allowExcessArguments().hook("preAction", refuseStrayWord);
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
  .on("option:stack", noteStack)
  .enablePositionalOptions()
  .exitOverride()
  .addHelpText("after", "\nStart with:\n  nestor up -s sandbox\n  nestor access -s sandbox");
for (const spec of COMMANDS) declare(program, spec);

// A reader such as `head` may leave early.
process.stdout.on("error", () => undefined);
program.parseAsync().catch((error: unknown) => (process.exitCode = report(error)));
