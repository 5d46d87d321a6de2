import type { z } from "zod";
import { nearest, suggest } from "../common/suggestion";
import { ALL_KEYS, keysAt } from "./keys";
import type { KeyPath, Problem } from "./problem";
import { topologySchema, type TopologyFile } from "./schema";
import { isMapping } from "../upstream/objects";

export interface Shape {
  /** What is left of the file once every faulty value is taken out. */
  readonly file: TopologyFile;
  readonly problems: readonly Problem[];
}

type Container = Record<string | number, unknown>;

function isContainer(value: unknown): value is Container {
  return typeof value === "object" && value !== null;
}

function unknownKey(parent: KeyPath, key: string): Problem {
  const siblings = keysAt(parent);
  const meant = nearest(key, siblings);
  const elsewhere = ALL_KEYS.find(({ path, inert }) => !inert && path.at(-1) === key);
  const remedy = elsewhere && !meant ? `Did you mean ${elsewhere.path.join(".")}?` : suggest(key, siblings);
  const given = meant ? [[...parent, meant]] : [];
  return { path: [...parent, key], message: `unknown key. ${remedy}`, given };
}

function problemsOf(issue: z.core.$ZodIssue): Problem[] {
  const path = issue.path as KeyPath;
  if (issue.code === "unrecognized_keys") return issue.keys.map((key) => unknownKey(path, key));
  return [{ path, message: issue.message }];
}

/** A copy of `data` that lacks the values at these paths. */
function without(data: unknown, faulty: readonly KeyPath[]): unknown {
  const below = new Map<string | number | undefined, KeyPath[]>();
  for (const [key, ...rest] of faulty) {
    const paths = below.get(key) ?? [];
    paths.push(rest);
    below.set(key, paths);
  }
  if (below.has(undefined)) return undefined;
  if (!isContainer(data) || faulty.length === 0) return data;
  const sound = (key: string | number): unknown => without(data[key], below.get(key) ?? []);
  if (Array.isArray(data)) return data.map((_, index) => sound(index)).filter((item) => item !== undefined);
  const entries = Object.keys(data).map((key) => [key, sound(key)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Top-level `x-` keys are a place for anchors, and an empty entry of `charts` or `replicas` says nothing. */
function meaningful(data: unknown): unknown {
  if (!isMapping(data)) return data;
  const filled = (value: unknown): unknown =>
    isMapping(value) ? Object.fromEntries(Object.entries(value).filter(([, entry]) => entry !== undefined)) : value;
  const entries = Object.entries(data).filter(([key]) => !key.startsWith("x-"));
  return { ...Object.fromEntries(entries), charts: filled(data.charts), replicas: filled(data.replicas) };
}

export function checkShape(written: unknown): Shape {
  const data = meaningful(written);
  const result = topologySchema.safeParse(data);
  if (result.success) return { file: result.data, problems: [] };
  const problems = result.error.issues.flatMap(problemsOf);
  const rest = without(
    data,
    problems.map(({ path }) => path),
  );
  return { file: rest === undefined ? {} : salvage(rest), problems };
}

/** A fault inside a value that was typed in short (`roles: wrker`) outlives the first pass, and takes the value along. */
function salvage(data: unknown): TopologyFile {
  const result = topologySchema.safeParse(data);
  if (result.success) return result.data;
  const parents = result.error.issues.map(({ path }) => path.slice(0, -1) as KeyPath);
  return topologySchema.safeParse(without(data, parents)).data ?? {};
}
