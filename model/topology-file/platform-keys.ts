// The keys that trim and size the platform. The phases say which parts and services there are.
import type { z } from "zod";
import type { PlatformSettings } from "../topology/types";
import * as is from "./fields";
import { amountOf } from "./go-values";

/** Linux runs on no more. */
const MOST_CORES = 8192;

const size = is.section({
  storage: is.size.describe("Its volume, which can grow and never shrink."),
  memory: is.size.describe("Its memory limit."),
  cpu: is
    .text(
      `a number of cores up to ${MOST_CORES}, such as 2 or 250m`,
      (text) => /^(\d+m|\d+(\.\d{1,3})?)$/.test(text) && amountOf(text) > 0 && amountOf(text) <= MOST_CORES,
    )
    .describe("Its CPU request."),
});

export const platformKeys = {
  without: is.words(is.label).describe("Parts of phases to leave out, such as `grafana`."),
  sizes: is.mapping(size).describe("By service, such as `postgres`."),
};

type Written = Partial<z.output<z.ZodObject<typeof platformKeys>>>;

export function platformSettingsOf({ without = [], sizes = {} }: Written): PlatformSettings {
  const bytes = (text: string | undefined): number | undefined => (text === undefined ? text : is.bytesOf(text));
  const read = Object.entries(sizes).map(([service, { storage, memory, cpu }]) => [
    service,
    { storageBytes: bytes(storage), memoryBytes: bytes(memory), cpu },
  ]);
  return { without: [...new Set(without)], sizes: Object.fromEntries(read) };
}
