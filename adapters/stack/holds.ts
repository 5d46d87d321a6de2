// A hold is in the identity record, so that it reaches every clone and bare `pulumi`.
import { Refusal } from "../../model/common/errors";
import type { Hold } from "../../model/hosts/identity";
import { readRecord, updateRecord } from "./identity-record";
import type { Stack } from ".";

const isLive = ({ until }: Hold): boolean => Date.parse(until) > Date.now();

/** Those that have neither ended nor been released. */
export function liveHolds(stack: Stack): Hold[] {
  return (readRecord(stack)?.holds ?? []).filter(isLive);
}

/** Completes "web is …". */
export function describeHold({ until, by, reason }: Hold): string {
  return `held until ${until.slice(0, 16).replace("T", " ")} UTC by ${by}: ${reason}`;
}

export function releaseCommand(stack: Stack, { phase }: Hold): string {
  return `\`nestor hold ${phase} -s ${stack.name} --release\``;
}

export function refuseHeld(stack: Stack, phases: readonly string[]): void {
  const hold = liveHolds(stack).find(({ phase }) => phases.includes(phase));
  if (hold) throw new Refusal(`${hold.phase} is ${describeHold(hold)}\nEnd that with ${releaseCommand(stack, hold)}.`);
}

/** Replaces the phase's hold. With none, it releases the phase. */
export async function setHold(stack: Stack, phase: string, hold?: Omit<Hold, "phase">): Promise<void> {
  await updateRecord(stack, (record) => {
    const others = (record.holds ?? []).filter((other) => isLive(other) && other.phase !== phase);
    const holds = hold ? [...others, { phase, ...hold }] : others;
    return { ...record, holds: holds.length > 0 ? holds : undefined };
  });
}
