import { isMapping } from "../objects";

export type Values = Readonly<Record<string, unknown>>;
type ValuePath = readonly string[];

function leavesOf(value: unknown, path: ValuePath): ValuePath[] {
  const entries = isMapping(value) ? Object.entries(value) : [];
  return entries.length ? entries.flatMap(([key, child]) => leavesOf(child, [...path, key])) : [path];
}

/** The leaves that a chart's defaults don't list. Under a default that is an empty mapping, any key is allowed. */
export function unlistedValues(values: Values, defaults: unknown, path: ValuePath = []): ValuePath[] {
  if (isMapping(defaults) && path.length > 0 && Object.keys(defaults).length === 0) return [];
  return Object.entries(values).flatMap(([key, value]) => {
    if (!isMapping(defaults) || !Object.hasOwn(defaults, key)) return leavesOf(value, [...path, key]);
    return isMapping(value) ? unlistedValues(value, defaults[key], [...path, key]) : [];
  });
}

function changed(value: unknown): unknown {
  if (typeof value === "boolean") return !value;
  if (typeof value === "number") return value + 1;
  if (Array.isArray(value)) return value.length ? [] : [{ name: "other" }];
  return typeof value === "string" ? `${value}0` : { other: "0" };
}

/** The same values, but for one leaf. A chart that reads that leaf then renders differently, or refuses it. */
export function withChangedValue(values: Values, [key = "", ...rest]: ValuePath): Values {
  return { ...values, [key]: rest.length ? withChangedValue(values[key] as Values, rest) : changed(values[key]) };
}
