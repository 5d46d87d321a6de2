// The guest, the Node.js that its user has under their home, and the portal's image, which is made from that Node.js.
import path from "node:path";
import { run } from "../../adapters/system/process";
import { packageRoot } from "../../adapters/system/project";
import { runScript } from "../../tools/script";
import { ensureWorkstationGuest } from "../support/debian-guest";
import { ensureNode } from "../support/workstation";

runScript(async () => {
  const [node] = await Promise.all([ensureNode(console.error), ensureWorkstationGuest(console.error)]);
  const setup = [...process.execArgv, "tools/setup/main.ts", "sandbox"];
  await run(path.join(node, "bin/node"), setup, { cwd: packageRoot });
});
