import type { Stack } from "../adapters/stack";
import { namesOf } from "../model/cluster/hosts";
import { UsageError } from "../model/common/errors";

export function requireNodes(stack: Stack, given: readonly string[]): void {
  const names = namesOf(stack.topology.nodes);
  const unknown = given.find((node) => !names.includes(node));
  if (unknown !== undefined) throw new UsageError(`${stack.name} has no node ${unknown}. It has ${names.join(", ")}.`);
}
