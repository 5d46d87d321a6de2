import { unhardenHosts } from "../../../adapters/hardening";
import type { RunnerTask } from "../task";

export const task: RunnerTask = unhardenHosts;
