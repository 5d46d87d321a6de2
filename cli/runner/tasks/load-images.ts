import { driverOf } from "../../../adapters/machines/driver";
import type { RunnerTask } from "../task";

/** Puts the images in the mirror of a driver that has one. Nodes pull them from there. */
export const task: RunnerTask<{ images: string[] }> = async ({ stack, input: { images }, progress }) => {
  await (await driverOf(stack)).mirror?.stock(stack, { versions: [], images }, progress);
};
