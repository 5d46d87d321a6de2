// npm run setup [-- NAME…]
import { projectRoot } from "../../adapters/project";
import { UsageError } from "../../model/errors";
import { runScript } from "../script";
import { RUN_TOOLS, TEST_TOOLS, TOOLS, type ToolName } from "./catalogue";
import { ensureTools } from "./index";

runScript(async (args) => {
  const unknown = args.find((name) => !Object.hasOwn(TOOLS, name));
  if (unknown) throw new UsageError(`Unknown tool ${unknown}. Choose from: ${Object.keys(TOOLS).join(", ")}.`);
  const names = args.length > 0 ? args : Object.keys({ ...RUN_TOOLS, ...TEST_TOOLS }).filter((name) => name !== "lima");
  await ensureTools(names as ToolName[], { root: projectRoot(), progress: console.error });
});
