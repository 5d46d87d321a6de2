// Why a server does not let us in. ssh's own last line blames the node for a bad key, and for a bastion's fault.
import path from "node:path";
import type { TopologyNode } from "../../model/topology/types";
import type { Stack } from "../stack";
import { attempt, describeFailure, lastLines, TIMED_OUT } from "../system/process";
import { attemptOnBastion, NO_SSH, SSH_FAILED } from "./ssh";

const DENIED = /Permission denied|Too many authentication failures/;
const REMEDIES: readonly [RegExp, string][] = [
  [/Could not resolve/, "Fix its name, or give its IP address."],
  [/Connection refused/, "Start sshd there, or fix the port."],
  [/Host key verification failed/, "If it was reinstalled, delete the stack's file bastion-known-hosts."],
  [
    /timed out|no answer in time|No route|unreachable/,
    "Check its address, that it runs, and the firewalls on the way.",
  ],
];

async function agentHolds(key: string): Promise<boolean> {
  const [own, held] = await Promise.all([attempt("ssh-keygen", ["-l", "-f", key]), attempt("ssh-add", ["-l"])]);
  const fingerprint = /SHA256:\S+/.exec(own.stdout)?.[0];
  return fingerprint !== undefined && held.stdout.includes(fingerprint);
}

/** What keeps ssh from using the key at all. */
async function keyFault(key: string): Promise<string | undefined> {
  const { exitCode, stderr } = await attempt("ssh-keygen", ["-y", "-P", "", "-f", key]);
  if (exitCode === 0 || (await agentHolds(key))) return undefined;
  if (key.endsWith(".pub")) return `The SSH key ${key} is the public half. Name the private one in ssh.key.`;
  if (/passphrase/.test(stderr))
    return `The SSH key ${key} has a passphrase, and no agent holds it. Run \`ssh-add ${key}\`.`;
  if (/bad permissions/.test(stderr))
    return `The SSH key ${key} can be read by others, so ssh ignores it. Run \`chmod 600 ${key}\`.`;
  return `The SSH key ${key} can't be read (${lastLines(stderr, 1).trim()}). Name a private key in ssh.key.`;
}

async function remedyFor(stack: Stack, { ssh }: TopologyNode, said: string, ofDenial: string): Promise<string> {
  if (!DENIED.test(said)) return REMEDIES.find(([sign]) => sign.test(said))?.[1] ?? "";
  return (ssh.key && (await keyFault(path.resolve(stack.root, ssh.key)))) || ofDenial;
}

/** `said` is how the attempt on the node ended. Names the hop that failed, the cause and the remedy. */
export async function explainSilence(stack: Stack, node: TopologyNode, said: string): Promise<string> {
  const { bastion } = node.ssh;
  const hop = bastion ? await attemptOnBastion(stack, node.name, ["true"]) : undefined;
  if (hop && [SSH_FAILED, TIMED_OUT].includes(hop.exitCode)) {
    const cause = lastLines(describeFailure(hop), 1).trim();
    const remedy = await remedyFor(stack, node, cause, "Fix the user in ssh.bastion, or authorize the key there.");
    const silence = said.slice(0, said.indexOf(NO_SSH) + NO_SSH.length);
    return `the bastion ${bastion} does not let us in (${cause}), so ${silence}. ${remedy}`.trim();
  }
  const firstAccess = `Fix ssh.user and ssh.key, or run \`nestor node first-access ${node.name} -s ${stack.name}\`.`;
  const pastBastion = hop && !DENIED.test(said);
  const remedy = pastBastion
    ? `The bastion lets us in, and does not get through to it. Check the node's address and sshd, and that the bastion's sshd forwards ports.`
    : await remedyFor(stack, node, said, firstAccess);
  return `${said.trim().replace(/\.?$/, ".")} ${remedy}`.trim();
}
