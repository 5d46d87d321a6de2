// The guest, and the Node.js that its user has under their home.
import { runScript } from "../../tools/script";
import { ensureWorkstationGuest } from "../support/debian-guest";
import { ensureNode } from "../support/workstation";

runScript(async () => {
  await Promise.all([ensureWorkstationGuest(console.error), ensureNode(22, console.error)]);
});
