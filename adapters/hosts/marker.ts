// A run reads each node's marker before every phase and task. One SSH session a node serves all those reads.
import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { digestOf } from "../../model/common/digest";
import { shellCommand } from "../../model/common/shell";
import { MARKER_PATH } from "../../model/hosts/identity";
import type { Stack } from "../stack";
import { readRecord } from "../stack/identity-record";
import { searchPath, TIMED_OUT, type Outcome } from "../system/process";
import { connectionFailure, SSH_FAILED, sshTarget } from "./ssh";

/** Reads the file anew for each line that it gets. It ends with its input, and so with this process. */
const READER = `while read -r _; do marker=; read -r marker 2>/dev/null <${MARKER_PATH}; echo "@@$marker"; done`;

/** Gives the marker, or how the session ended. */
type Session = (seconds: number) => Promise<string | Outcome>;

const sessions = new Map<string, Session>();

function openSession(key: string, args: readonly string[]): Session {
  const ssh = spawn("ssh", args, { env: { ...process.env, PATH: searchPath() } });
  const pipes = [ssh.stdin, ssh.stdout, ssh.stderr] as Socket[];
  const waiting: ((answer: string | Outcome) => void)[] = [];
  let stderr = "";
  const end = (exitCode: number): void => {
    if (sessions.get(key) === session) sessions.delete(key);
    for (const answer of waiting.splice(0)) answer({ exitCode, stdout: "", stderr });
    ssh.kill();
    for (const pipe of pipes) pipe.destroy();
  };
  const session: Session = (seconds) => {
    const timer = setTimeout(end, seconds * 1000, TIMED_OUT);
    ssh.stdin.write("\n");
    return new Promise<string | Outcome>((resolve) => waiting.push(resolve)).finally(() => clearTimeout(timer));
  };
  // A login shell may print lines of its own.
  createInterface({ input: ssh.stdout }).on("line", (line) => {
    if (line.includes("@@")) waiting.shift()?.(line.slice(line.indexOf("@@") + 2));
  });
  ssh.stderr.on("data", (chunk: Buffer) => (stderr += chunk.toString()));
  ssh.stdin.on("error", () => undefined);
  ssh.on("error", ({ message }) => (stderr += message));
  ssh.on("close", (exitCode) => end(exitCode ?? SSH_FAILED));
  for (const handle of [ssh, ...pipes]) handle.unref();
  sessions.set(key, session);
  return session;
}

/** Empty if the node has none. Throws `Unreachable` if SSH fails, and `Refusal` if another host answers. */
export async function readMarker(stack: Stack, node: string, seconds: number): Promise<string> {
  // A changed address or host key gets a new session. The driver is not asked, since that may start a process.
  const record = readRecord(stack);
  const declared = stack.topology.nodes.find(({ name }) => name === node);
  const key = digestOf([record?.id, node, record?.hosts[node]?.hostKeys, declared?.address, declared?.ssh]);
  const earlier = await sessions.get(key)?.(seconds);
  if (typeof earlier === "string") return earlier;

  const target = await sshTarget(stack, node);
  const args = [...target.options, "--", target.host, shellCommand(["sh", "-c", READER])];
  // A session may have ended unnoticed, as when its node restarts.
  const answer =
    earlier?.exitCode === TIMED_OUT ? earlier : await (sessions.get(key) ?? openSession(key, args))(seconds);
  if (typeof answer === "string") return answer;
  throw connectionFailure(stack, target, answer);
}
