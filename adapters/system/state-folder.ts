import { homedir } from "node:os";
import path from "node:path";

/** What nestor keeps about this machine's benches, whichever project they belong to. */
export function stateFolder(): string {
  return path.join(process.env.XDG_STATE_HOME || path.join(homedir(), ".local", "state"), "nestor");
}
