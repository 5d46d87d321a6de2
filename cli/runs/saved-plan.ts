import { existsSync } from "node:fs";
import { z } from "zod";
import { operatorHome } from "../../adapters/system/project";
import { MIB, readText } from "../../adapters/system/user-file";
import { readRecord } from "../../adapters/stack/identity-record";
import type { Stack } from "../../adapters/stack";
import { digestOf, sha256 } from "../../model/common/digest";
import { NestorError, Refusal } from "../../model/common/errors";
import { parsedAs } from "../../model/common/json";
import { refuseForeignFile, writeOutput } from "../output-file";
import type { StackPlan } from "./survey";

const names = z.array(z.string()).readonly().optional();
const savedPlanSchema = z.object({
  /** Format 1 has no `diff`. */
  format: z.literal([1, 2]),
  stack: z.string(),
  topology: z.string(),
  scope: z.object({ only: names, skip: names, upgrade: names }).optional(),
  cluster: z.object({ id: z.string().nullable(), fingerprint: z.string().nullable() }),
  phases: z.array(
    z.object({
      name: z.string(),
      action: z.string(),
      digest: z.string(),
      changes: z.array(z.string()),
      effects: z.array(z.string()).optional(),
      diff: z.array(z.unknown()).optional(),
    }),
  ),
  leftovers: z.array(z.unknown()),
});
type SavedPlan = z.infer<typeof savedPlanSchema>;

function savedForm(stack: Stack, { phases, leftovers }: StackPlan, format: SavedPlan["format"] = 2): SavedPlan {
  const record = readRecord(stack);
  return {
    format,
    stack: stack.name,
    // Another clone, under another home folder, may apply it.
    topology: sha256(JSON.stringify(stack.topology).replaceAll(`"${operatorHome()}/`, '"~/')).slice(0, 16),
    scope: stack.scope,
    cluster: { id: record?.id ?? null, fingerprint: record?.fingerprint ?? null },
    // Phases that mount at the same time come in any order.
    phases: phases
      .map(({ name, action, digest, changes, effects, diff }) => ({
        name,
        action,
        digest,
        changes: [...changes],
        effects: effects.length > 0 ? [...effects] : undefined,
        // What a run leaves as it is may change meanwhile.
        diff: format === 1 ? undefined : diff.filter((entry) => entry.action !== "keep"),
      }))
      .sort((one, other) => (one.name < other.name ? -1 : 1)),
    leftovers: [...leftovers],
  };
}

export function savePlan(file: string, stack: Stack, plan: StackPlan): void {
  refuseForeignFile(file, "a saved plan", (text) => parsedAs(savedPlanSchema, text) !== undefined);
  writeOutput(file, `${JSON.stringify(savedForm(stack, plan), null, 2)}\n`);
}

export function readSavedPlan(file: string): SavedPlan {
  const saved = existsSync(file) && parsedAs(savedPlanSchema, readText(file, 16 * MIB));
  if (saved) return saved;
  throw new NestorError(`${file} is missing, or is not a saved plan. Make one with \`nestor preview --out FILE\`.`);
}

export function refuseStalePlan(saved: SavedPlan, stack: Stack, plan: StackPlan): void {
  if (saved.stack !== stack.name) throw new Refusal(`that plan is for the stack ${saved.stack}, not ${stack.name}.`);
  const now = savedForm(stack, plan, saved.format);
  const parts = {
    topology: "the topology",
    cluster: "the cluster",
    phases: "the plan",
    leftovers: "the plan",
  } as const;
  const changed = (Object.keys(parts) as (keyof typeof parts)[]).find(
    (part) => digestOf(saved[part]) !== digestOf(now[part]),
  );
  if (changed)
    throw new Refusal(`${parts[changed]} has changed since that plan was saved. Preview again, and review it.`);
}
