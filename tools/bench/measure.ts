import execa from "execa";
import fs from "node:fs";
import { lastLines } from "../../adapters/system/process";
import { NestorError } from "../../model/common/errors";

export interface Sample {
  readonly seconds: number;
  /** Resident, summed over the command and its descendants. Sandbox nodes are not among them. 0 without /proc. */
  readonly peakBytes: number;
}

function residentBytes(pid: string): number {
  try {
    const own = Number(/^VmRSS:\s*(\d+)/m.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) * 1024;
    const children = fs
      .readdirSync(`/proc/${pid}/task`)
      .flatMap((thread) => fs.readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? []);
    return children.reduce((sum, child) => sum + residentBytes(child), own);
  } catch {
    // It ended while we looked.
    return 0;
  }
}

/** Times a command that must succeed. It needs the child's id, which adapters/system/process.ts keeps to itself. */
export async function measure(program: string, args: readonly string[], options: execa.Options): Promise<Sample> {
  const started = performance.now();
  const child = execa(program, args, { ...options, stdin: "ignore", all: true, reject: false });
  let peakBytes = 0;
  let timer: NodeJS.Timeout | undefined;
  const look = (): void => {
    peakBytes = Math.max(peakBytes, residentBytes(String(child.pid)));
    // Often enough for a short command, and seldom enough not to slow a long one.
    timer = setTimeout(look, Math.min(250, 4 + (performance.now() - started) / 50));
  };
  look();
  const { failed, all, command } = await child;
  const seconds = (performance.now() - started) / 1000;
  clearTimeout(timer);
  if (failed) throw new NestorError(`${command} failed:\n${lastLines(all ?? "", 30)}`);
  return { seconds, peakBytes };
}

export function inSequence(first: Sample, second: Sample): Sample {
  return { seconds: first.seconds + second.seconds, peakBytes: Math.max(first.peakBytes, second.peakBytes) };
}

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? NaN) + (sorted[sorted.length >> 1] ?? NaN)) / 2;
}

export function medianOf(samples: readonly Sample[]): Sample {
  return {
    seconds: median(samples.map(({ seconds }) => seconds)),
    peakBytes: median(samples.map(({ peakBytes }) => peakBytes)),
  };
}
