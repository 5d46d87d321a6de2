// The task that applies a step's CRDs. They are too large for its input, so the program leaves them in a file.
import path from "node:path";
import { z } from "zod";
import { applyCrds, liveCrds } from "../../adapters/kube/crds";
import { clusterOf } from "../../adapters/kube/credentials";
import { openStack, type Stack } from "../../adapters/stack";
import { readIfPresent, writeAtomically } from "../../adapters/system/files";
import { NestorError } from "../../model/common/errors";
import { parsedAs } from "../../model/common/json";
import { crdHash } from "../../model/engine/crds";
import type { KubeObject } from "../../model/phase/kube-object";
import { CRD } from "../../model/phase/perimeter";
import { refuseUnlessDisposable } from "../../model/topology/destruction";
import { defineTask } from "./task";

export interface PhaseCrds {
  readonly declared: readonly KubeObject[];
  /** The names of those that it had, and that no phase declares any more. */
  readonly dropped: readonly string[];
}

const DELETE_SECONDS = 300;

const fileOf = (stack: Stack, phase: string): string => path.join(stack.folder, "crds", `${phase}.json`);

export function keepCrdsForRunner(stack: Stack, phase: string, crds: PhaseCrds): void {
  const [file, text] = [fileOf(stack, phase), JSON.stringify(crds)];
  if (readIfPresent(file) !== text) writeAtomically(file, text);
}

export const applyCrdsTask = defineTask("apply-crds", z.record(z.string(), z.string()), async (context) => {
  const { stack, phase, input, progress } = context;
  const kept = parsedAs(z.custom<PhaseCrds>(), readIfPresent(fileOf(stack, phase)) ?? "");
  const crds = kept?.declared.filter((crd) => input[crd.metadata.name] === crdHash(crd)) ?? [];
  if (!kept || crds.length !== Object.keys(input).length)
    throw new NestorError(`${fileOf(stack, phase)} does not hold the CRDs that were planned. Run \`nestor up\` again.`);
  const client = await clusterOf(stack);
  progress(`applying ${crds.length} CRD(s)`);
  const versions = await applyCrds(client, phase, crds);
  const dropped = (await liveCrds(client, phase)).filter(({ metadata }) => kept.dropped.includes(metadata.name));
  for (const { metadata } of dropped) {
    for (const { topology } of [stack, openStack(stack.name)])
      refuseUnlessDisposable(topology, `dropping the CRD ${metadata.name} from the phase ${phase}`);
    await client.deleteAndWait({ resource: CRD, name: metadata.name }, DELETE_SECONDS);
  }
  return JSON.stringify(versions);
});
