// Runs a Command's text as the official provider does, with its harsh sides: code that passes here must pass there.
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { messageOf } from "../../model/common/errors";
import type { CommandInputs, CommandOutput } from "./command-inputs";

export interface Execution {
  readonly text: string;
  readonly state: CommandInputs & Partial<CommandOutput>;
  readonly stop: AbortSignal;
  log(line: string): Promise<void>;
}

const LONGEST_LINE = 64 * 1024;
const NEWLINE = 0x0a;
const STALLED = new Promise<never>(() => undefined);

/** Both streams share one line buffer, and a line that outgrows it blocks the command for good. */
function lineLogger(log: Execution["log"]): (chunk: Buffer) => Promise<void> {
  let pending = Buffer.alloc(0);
  let turn = Promise.resolve();
  const take = async (chunk: Buffer): Promise<void> => {
    pending = Buffer.concat([pending, chunk]);
    for (let end; (end = pending.subarray(0, LONGEST_LINE).indexOf(NEWLINE)) >= 0;) {
      await log(pending.subarray(0, end).toString().replace(/\r$/, ""));
      pending = pending.subarray(end + 1);
    }
    if (pending.length >= LONGEST_LINE) await STALLED;
  };
  return (chunk) => (turn = turn.then(() => take(chunk)));
}

function start({ text, state }: Execution): ChildProcess {
  const [shell = "", ...flags] = state.interpreter?.length ? state.interpreter : ["/bin/sh", "-c"];
  const previous = state.addPreviousOutputInEnv !== false && {
    ...(state.stdout && { PULUMI_COMMAND_STDOUT: state.stdout }),
    ...(state.stderr && { PULUMI_COMMAND_STDERR: state.stderr }),
  };
  const child = spawn(shell, [...flags, text], {
    cwd: state.dir,
    env: { ...process.env, ...state.environment, ...previous },
    stdio: [state.stdin ? "pipe" : "ignore", "pipe", "pipe"],
  });
  // A command may end without reading its input.
  child.stdin?.on("error", () => undefined).end(state.stdin);
  return child;
}

export async function execute(execution: Execution): Promise<CommandOutput> {
  const { text, state, stop } = execution;
  const logChunk = lineLogger(execution.log);
  const both: Buffer[] = [];
  let lastLogged = NEWLINE;

  // Reads to the end, so a background process that keeps the stream open holds the command too.
  const capture = async (child: ChildProcess, stream: "stdout" | "stderr"): Promise<string> => {
    const logged = [stream, "stdoutAndStderr"].includes(state.logging ?? "stdoutAndStderr");
    const chunks: Buffer[] = [];
    for await (const chunk of (child[stream] ?? []) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      both.push(chunk);
      if (!logged) continue;
      lastLogged = chunk.at(-1) ?? lastLogged;
      await logChunk(chunk);
    }
    return Buffer.concat(chunks).toString().replace(/\n$/, "");
  };

  try {
    stop.throwIfAborted();
    const child = start(execution);
    stop.addEventListener("abort", () => child.kill("SIGKILL"));
    const exit = once(child, "exit") as Promise<[number | null, NodeJS.Signals | null]>;
    const [[code, signal], stdout, stderr] = await Promise.all([
      exit,
      capture(child, "stdout"),
      capture(child, "stderr"),
    ]);
    if (lastLogged !== NEWLINE) await logChunk(Buffer.of(NEWLINE));
    if (signal) throw new Error(`signal: ${signal === "SIGKILL" ? "killed" : signal}`);
    if (code !== 0) throw new Error(`exit status ${code}`);
    return { stdout, stderr };
  } catch (error) {
    // Whatever `logging` says, and secrets included.
    throw new Error(`${messageOf(error)}: running ${JSON.stringify(text)}:\n${Buffer.concat(both).toString()}`);
  }
}
