import { hardenHosts } from "../../../adapters/hardening";
import type { RunnerTask } from "../task";

export const task: RunnerTask<unknown> = hardenHosts;
