import { local } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { rotationsOf } from "../../adapters/kube/rotations";
import { readTakeOver } from "../../adapters/stack/take-over";
import type { Stack } from "../../adapters/stack";
import { NestorError } from "../../model/common/errors";
import { deriveSecret, fillPlaceholders, placeholdersIn } from "../../model/phase/placeholders";
import { runnerCommand, SEED } from "../../model/engine/runner-call";
import type { StateResource } from "../../model/engine/state";
import { withRotations } from "../../model/phase/passwords";
import type { ResolvedPhase } from "./resolve";

export interface PlaceholderValues {
  readonly seed: () => pulumi.Output<string>;
  /** The live values that a take-over found, which stand in for generated ones. */
  readonly kept: () => ReadonlyMap<string, pulumi.Output<string>>;
  readonly outputs: ReadonlyMap<string, pulumi.Output<string>>;
}

/** Every generated secret derives from this one, which is made once and lives encrypted in state. */
export function secretSeed(stack: string, stackId: string, options: pulumi.CustomResourceOptions): local.Command {
  const args = {
    create: "head -c 32 /dev/urandom | base64",
    // It goes before the ready marker that it depends on, so it needs the ready marker's guards.
    delete: runnerCommand("unseal", "undo"),
    environment: { NESTOR_STACK: stack, NESTOR_STACK_ID: stackId, NESTOR_PHASE: "bootstrap", NESTOR_INPUT: "null" },
    logging: "none",
    addPreviousOutputInEnv: false,
  } as const;
  const keep = { additionalSecretOutputs: ["stdout"], ignoreChanges: Object.keys(args) };
  return new local.Command(SEED, args, { ...options, ...keep });
}

/** Each is read once, and then lives encrypted in state, so that a Secret that is deleted comes back the same. */
export function keptSecrets(
  stack: Stack,
  stackId: string,
  options: pulumi.CustomResourceOptions,
): Map<string, local.Command | undefined> {
  const read = (name: string, { key, ...secret }: { namespace: string; name: string; key: string }): local.Command => {
    const NESTOR_INPUT = JSON.stringify({ object: { resource: "secret", ...secret }, key });
    const environment = { NESTOR_STACK: stack.name, NESTOR_STACK_ID: stackId, NESTOR_PHASE: "bootstrap", NESTOR_INPUT };
    const create = runnerCommand("read-key", "do");
    const args = { create, environment, logging: "stderr", addPreviousOutputInEnv: false } as const;
    const keep = { additionalSecretOutputs: ["stdout"], ignoreChanges: Object.keys(args) };
    return new local.Command(`kept-secret/${name}`, args, { ...options, ...keep });
  };
  const secrets = Object.entries(readTakeOver(stack).secrets);
  return new Map(secrets.map(([name, place]) => [name, place ? read(name, place) : undefined]));
}

/** `encode` escapes a value for the text that it goes into. */
export function fillText(
  text: string,
  values: PlaceholderValues,
  encode: (value: string) => string = String,
): pulumi.Input<string> {
  const wanted = placeholdersIn(text).map(({ kind, name }) => {
    if (kind === "text") return pulumi.secret(Buffer.from(name, "base64").toString());
    const value =
      kind === "secret"
        ? (values.kept().get(name) ?? values.seed().apply((seed) => deriveSecret(seed, name)))
        : values.outputs.get(name);
    if (!value) throw new NestorError(`No earlier task called ${name} has a secret output. Check the phase's steps.`);
    return value;
  });
  if (wanted.length === 0) return text;
  return pulumi.secret(pulumi.all(wanted).apply((found) => fillPlaceholders(text, found.map(encode))));
}

/** A new rotation is on record before any object has it, so that any later run finishes it. */
export async function withRotatedPasswords(
  stack: Stack,
  resources: readonly StateResource[],
  phases: readonly ResolvedPhase[],
  clusterAnswers: boolean,
): Promise<readonly ResolvedPhase[]> {
  const rotations = await rotationsOf(stack, resources, { clusterAnswers, keeps: !pulumi.runtime.isDryRun() });
  if (Object.keys(rotations).length === 0) return phases;
  return phases.map((phase) => ({ ...phase, plan: withRotations(stack.topology, phase.name, phase.plan, rotations) }));
}
