import type { Work } from "../adapters/cluster/session";
import { verifyIdentity } from "../adapters/kube/guard";
import { openLog } from "../adapters/stack/logs";
import type { Stack } from "../adapters/stack";
import { setUp } from "./runs/tools";
import { namesOf } from "../model/cluster/hosts";
import { UsageError } from "../model/common/errors";

export function workOn(stack: Stack): Work {
  return { stack, log: openLog(stack, "bootstrap"), progress: (text) => console.error(text) };
}

/** What comes before a change to the cluster that is made outside the engine. */
export async function prepareChange(stack: Stack): Promise<Work> {
  await setUp(stack, ["ansible", "kubectl"]);
  await verifyIdentity(stack);
  return workOn(stack);
}

export function requireNodes(stack: Stack, given: readonly string[]): void {
  const names = namesOf(stack.topology.nodes);
  const unknown = given.find((node) => !names.includes(node));
  if (unknown !== undefined) throw new UsageError(`${stack.name} has no node ${unknown}. It has ${names.join(", ")}.`);
}
