// The engine above this process. It tells a program or a Command neither who it is nor what it was asked.
import execa from "execa";
import { phaseOfUrn } from "../../model/engine/state";
import { runOfCli } from "./run-folder";

export interface RunningEngine {
  readonly pid: number;
  readonly startedAt: string;
  readonly verb: "up" | "preview" | "destroy" | "refresh";
  readonly args: readonly string[];
}

const VERBS: Readonly<Record<string, RunningEngine["verb"]>> = {
  ...{ up: "up", update: "up", preview: "preview", pre: "preview", refresh: "refresh" },
  ...{ destroy: "destroy", down: "destroy", dn: "destroy" },
};
const WORDS_OF_A_DATE = 5;

export function runningEngine(): RunningEngine | undefined {
  for (let pid = process.ppid; pid > 1;) {
    const columns = ["-ww", "-o", "ppid=", "-o", "lstart=", "-o", "args=", "-p", String(pid)];
    const { stdout = "" } = execa.sync("ps", columns, { reject: false, env: { LC_ALL: "C" } });
    const [parent, ...words] = stdout.trim().split(/[\s=]+/);
    const args = words.slice(WORDS_OF_A_DATE);
    const word = args.find((arg, at) => Object.hasOwn(VERBS, arg) && !/^(-s|--stack)$/.test(args[at - 1] ?? ""));
    const verb = word && args.some((arg) => /(^|\/)pulumi$/.test(arg)) && VERBS[word];
    if (verb) return { pid, startedAt: words.slice(0, WORDS_OF_A_DATE).join(" "), verb, args };
    pid = Number(parent);
  }
  return undefined;
}

let knownArgs: readonly string[] | undefined;

/** Under bare `pulumi`, only the command line of the engine above this process says what it was asked. */
function engineArgs(): readonly string[] {
  return (knownArgs ??= runOfCli()?.args ?? runningEngine()?.args ?? []);
}

/** The phases that the engine confines the run to. None, if it is not confined. */
export function targetedPhases(): string[] {
  const args = engineArgs();
  if (args.includes("--target-dependents")) return [];
  return [...new Set(args.flatMap((arg, at) => (/^(-t|--target)$/.test(args[at - 1] ?? "") && phaseOfUrn(arg)) || []))];
}

export function engineRefreshes(): boolean {
  const isFlag = (arg: string): boolean => /^(-[yf]*r[yf]*|--refresh)$/.test(arg);
  const isAsked = engineArgs().some((arg, at, args) => isFlag(arg) && args[at + 1] !== "false");
  return isAsked || process.env.PULUMI_OPTION_REFRESH === "true";
}
