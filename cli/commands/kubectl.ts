import { verifiedCluster } from "../../adapters/kube/guard";
import { Refusal } from "../../model/common/errors";
import type { CommandRunner } from "../command";
import { setUp } from "../runs/tools";

const RETARGETING =
  /^(--(kubeconfig|context|cluster|server|certificate[-_]authority|insecure[-_]skip[-_]tls[-_]verify|kuberc)(=|$)|-[A-Zaipqtw]*s)/;

export const run: CommandRunner = async (invocation) => {
  const { args } = invocation;
  const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const flag = own.find((argument) => RETARGETING.test(argument));
  if (flag) {
    throw new Refusal(
      `${flag.split("=")[0]} would point kubectl away from the stack's cluster. ` +
        "Name the stack before kubectl's arguments: `nestor kubectl -s NAME get nodes`.",
    );
  }
  const stack = await invocation.stack();
  await setUp(stack, ["kubectl"]);
  const kubectl = await verifiedCluster(stack);
  // Ctrl-C is for kubectl, which shares our terminal.
  process.on("SIGINT", () => undefined);
  return (await kubectl.attempt(args, { interactive: true })).exitCode;
};
