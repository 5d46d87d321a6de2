// The engine above this process. It tells a program or a Command neither who it is nor what it was asked.
import execa from "execa";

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
