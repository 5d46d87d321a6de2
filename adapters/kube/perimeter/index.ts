import { describeRef, PHASE_LABEL, refOf, type ObjectRef } from "../../../model/phase/kube-object";
import type { Perimeter } from "../../../model/phase";
import { phaseNamed } from "../../../model/phase/registry";
import type { Live } from "../../../model/verdicts/health/live";
import type { KubeClient } from "../client";
import { describeLeftover, Remover, type WipeOptions } from "./removal";
import { claimsStage, customResourcesStage, ownObjectsStage, volumesStage } from "./stages";
import { Survey } from "./survey";

/** Describes what already exists where the phase is about to mount, and does not carry its label. */
export async function foreignObjects(
  client: KubeClient,
  phase: string,
  perimeter: Perimeter,
  refs: readonly ObjectRef[],
  isMoving: (object: Live) => boolean = () => false,
): Promise<string[]> {
  const survey = new Survey(client, phase, perimeter);
  const [namespaces, definitions] = await Promise.all([survey.namespaces(), survey.definitions()]);
  // On a first mount most objects lie in a namespace that is not there yet, and need no request.
  const absent = perimeter.namespaces?.filter((name) => !namespaces.some(({ metadata }) => metadata.name === name));
  const named = await survey.existing(refs.filter(({ namespace = "" }) => !absent?.includes(namespace)));
  const foreign = [...namespaces, ...definitions, ...named].filter(
    (object) => !survey.isOwn(object) && !isMoving(object),
  );
  return [...new Set(foreign.map((object) => describeRef(refOf(object))))];
}

/** Removes all that the phase owns, each thing while what must let go of it still runs. Safe to repeat. */
export async function wipePerimeter(
  client: KubeClient,
  phase: string,
  perimeter: Perimeter,
  options: WipeOptions,
): Promise<void> {
  const survey = new Survey(client, phase, perimeter);
  const remover = new Remover(client, options);
  for (const { object, patch } of phaseNamed(phase)?.beforeWipe ?? [])
    await remover.patch((await survey.existing([object])).filter(survey.isOwn), patch);
  await remover.clear(claimsStage(survey, remover));
  await remover.clear(volumesStage(survey, remover, { ofNamespaces: false }));
  await remover.clear(customResourcesStage(survey, remover, (await survey.definitions()).filter(survey.isOwn)));
  await remover.clear(ownObjectsStage(survey, remover));
  // The provisioner of these belongs to another phase, and outlives the namespaces.
  await remover.clear(volumesStage(survey, remover, { ofNamespaces: true }));
}

/** Describes the claims that a wipe of the phase would delete, but for the phases' own and those in `doomed` namespaces. */
export async function usersClaims(
  client: KubeClient,
  phase: string,
  perimeter: Perimeter,
  doomed: readonly string[],
): Promise<string[]> {
  return (await new Survey(client, phase, perimeter).claims())
    .filter(({ metadata: { labels, namespace = "" } }) => !labels?.[PHASE_LABEL] && !doomed.includes(namespace))
    .map((claim) => describeRef(refOf(claim)));
}

/** Describes what is left of the phase. */
export async function tracesOf(client: KubeClient, phase: string, perimeter: Perimeter): Promise<string[]> {
  const survey = new Survey(client, phase, perimeter);
  const found = await Promise.all([survey.ownObjects(), survey.claims(), survey.volumes({ ofNamespaces: true })]);
  return [...new Set(found.flat().map(describeLeftover))];
}
