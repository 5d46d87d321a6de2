import type { Work } from "../adapters/cluster/session";
import { proveIdentity } from "../adapters/kube/guard";
import { openLog } from "../adapters/stack/logs";
import type { Stack } from "../adapters/stack";
import { setUp } from "./runs/tools";

export function workOn(stack: Stack): Work {
  return { stack, log: openLog(stack, "bootstrap"), progress: (text) => console.error(text) };
}

/** What comes before a change to the cluster that is made outside the engine. */
export async function prepareChange(stack: Stack): Promise<Work> {
  await setUp(stack, ["ansible", "kubectl"]);
  await proveIdentity(stack);
  return workOn(stack);
}
