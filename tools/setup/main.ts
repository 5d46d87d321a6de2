// npm run setup [-- NAME…], where a name is that of a part or of one tool.
import { projectRoot } from "../../adapters/system/project";
import { isLinuxRoot } from "../closed-network";
import { runScript } from "../script";
import { ensureParts, stagesOf } from "./parts";

runScript(async (args) => {
  const options = { root: projectRoot(), progress: console.error, askAgain: true };
  if (args.length === 0 && !isLinuxRoot())
    options.progress("Making the core only: the other parts need root on Linux.");
  for (const stage of stagesOf(args)) await ensureParts(stage, options);
});
