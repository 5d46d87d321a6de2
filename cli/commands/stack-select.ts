import { openStack, selectStack } from "../../adapters/stack";
import { stackNameOf } from "../../model/topology-file/stack-name";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";

export const run: CommandRunner = async ({ args: [wanted = ""] }) => {
  const { name, root, topology, warnings } = openStack(stackNameOf(wanted).replace(/\.example$/, ""));
  warnings.forEach(warn);
  selectStack(name, root);
  const reminder = topology.kind === "prod" ? ` It is prod, so changing it still needs \`-s ${name}\`.` : "";
  console.log(`Selected ${name}.${reminder}`);
};
