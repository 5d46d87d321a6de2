import { moveStack } from "../../adapters/engine/move";
import { moveHistory } from "../../adapters/engine/shared-history";
import { backendAt, PROJECT_BACKEND_URL } from "../../adapters/stack/backend";
import { lastBackendOf, receiveFiles } from "../../adapters/stack/shared-files";
import { shownPath } from "../../adapters/stack/topology-file";
import { rewriteOf } from "../../adapters/stack/topology-rewrite";
import { refuseProdExample } from "../../components/base/preflight";
import { messageOf } from "../../model/common/errors";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const [given = ""] = invocation.args;
  const url = given === "local" ? PROJECT_BACKEND_URL : given;
  const opened = await invocation.stack();
  refuseProdExample(opened);
  const rewrite = rewriteOf(opened.file, [{ path: ["backend", "url"], update: () => url }]);
  const [from, to] = [lastBackendOf(opened), backendAt(url, opened.root)];
  const stack = { ...opened, topology: { ...opened.topology, backendUrl: from.url } };
  if (from.name === to.name) return console.log(`${stack.name} is already in ${to.name}.`);
  await setUp(stack, ["pulumi"]);
  await receiveFiles(stack);
  await invocation.confirm(`Move the state of ${stack.name} from ${from.name} to ${to.name}?`);
  await moveStack(stack, from, to, rewrite.write);
  await moveHistory(stack, from, to).catch((error) => warn(`the history did not move. ${messageOf(error)}`));
  console.log(`${stack.name} is in ${to.name}, as ${shownPath(rewrite.file)} now says. Give other clones that file.`);
};
