// A rotation gives a generated secret's name a random suffix, in every plan. Another name is another value, so the
// engine does the rest as for any change, and a stack that has rotated nothing has the plans that it had.
import { z } from "zod";
import type { Topology } from "../topology/types";
import { generatedSecret, renameSecrets } from "./placeholders";
import { allPhases } from "./registry";
import type { PhasePlan, Step, TaskCall } from ".";

/** A generated secret that may be changed. One that encrypts stored data may not. */
export interface Password {
  /** Completes "It opens …". */
  readonly opens: string;
  /** For a server that does not take it from its Secret at each start. It runs last in the phase, after a rotation. */
  readonly apply?: TaskCall;
}

const rotationSchema = z.looseObject({
  /** Random, so that an old copy of state does not give the new password. */
  suffix: z.string().regex(/^[0-9a-f]+$/),
  /** The id of the seed's resource. With a new seed, passwords are those that were found or drawn then. */
  seed: z.string(),
  date: z.string(),
  by: z.string(),
});

/** The last of each password, by its name. */
export const rotationsSchema = z.record(z.string(), rotationSchema);
export type Rotations = Readonly<z.infer<typeof rotationsSchema>>;

/** Of two rotations of one password, the later. */
export function latestRotations(seed: string | undefined, ...all: readonly (Rotations | undefined)[]): Rotations {
  const entries = all.flatMap((rotations) => Object.entries(rotations ?? {})).filter(([, it]) => it.seed === seed);
  return Object.fromEntries(entries.sort(([, one], [, other]) => one.date.localeCompare(other.date)));
}

/** What the phases declare, mounted or not. */
export function passwordsOf(topology: Topology): Map<string, Password & { readonly phase: string }> {
  return new Map(
    allPhases().flatMap(({ name: phase, passwords }) =>
      Object.entries(passwords?.(topology) ?? {}).map(([name, password]) => [name, { ...password, phase }] as const),
    ),
  );
}

export function holdsSecret(data: unknown, name: string): boolean {
  return JSON.stringify(data).includes(generatedSecret(name));
}

const APPLY = "rotated/";
/** Before a suffix. No name has it. */
const MARK = "\uE002";

/** The plan may come from before a rotation, or from after one. */
export function withRotations(topology: Topology, phase: string, plan: PhasePlan, rotations: Rotations): PhasePlan {
  const tasks = [...passwordsOf(topology)].flatMap(([name, { phase: owner, apply }]) =>
    apply && owner === phase && Object.hasOwn(rotations, name) ? { ...apply, name: APPLY + name } : [],
  );
  const isOurs = (step: Step): boolean =>
    step.kind === "tasks" && step.tasks.some(({ name }) => name.startsWith(APPLY));
  const steps = [
    ...plan.steps.filter((step) => !isOurs(step)),
    ...(tasks.length > 0 ? [{ kind: "tasks", tasks }] : []),
  ];
  const renamed = renameSecrets(JSON.stringify({ ...plan, steps }), (given) => {
    const [name = ""] = given.split(MARK);
    return Object.hasOwn(rotations, name) ? name + MARK + rotations[name]?.suffix : name;
  });
  return JSON.parse(renamed) as PhasePlan;
}
