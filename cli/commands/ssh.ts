import { sshTarget } from "../../adapters/hosts/ssh";
import { verifyNode } from "../../adapters/kube/guard";
import { attempt } from "../../adapters/system/process";
import { UsageError } from "../../model/common/errors";
import { requireNodes } from "../cluster-work";
import type { CommandRunner } from "../command";

export const run: CommandRunner = async (invocation) => {
  const [node = "", ...rest] = invocation.args;
  const command = rest[0] === "--" ? rest.slice(1) : rest;
  const flag = [node, command[0]].find((word) => word?.startsWith("-"));
  if (flag) {
    throw new UsageError(
      `ssh takes no ${flag} here. Name the stack first, then the node, then the command: \`nestor ssh -s NAME NODE uptime\`.`,
    );
  }
  const stack = await invocation.stack();
  if (!stack.topology.retiredNodes.some(({ name }) => name === node)) requireNodes(stack, [node]);
  await verifyNode(stack, node);
  const { host, options } = await sshTarget(stack, node);
  const terminal = process.stdin.isTTY && process.stdout.isTTY ? ["-t"] : [];
  // Ctrl-C is for ssh, which shares our terminal.
  process.on("SIGINT", () => undefined);
  return (await attempt("ssh", [...options, ...terminal, "--", host, ...command], { interactive: true })).exitCode;
};
