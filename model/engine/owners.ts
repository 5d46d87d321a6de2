// State as it will be once add-ons have their new names and objects their new phases. The guards read that, and the
// engine gets there through aliases, so nothing is deleted on the way.
import { Refusal } from "../common/errors";
import { describeRef, keyOf, refOf, type KubeObject } from "../phase/kube-object";
import { crdNamed, isCrdCommand, recordedCrds, type CrdHashes } from "./crds";
import { storedObject } from "./object-changes";
import type { Standing } from "./scope";
import { commandOfUrn, nameOfUrn, PHASE_TYPE, phaseOfUrn, recordedPhases, type StateResource } from "./state";

/** A phase of the file. */
export interface Owner {
  readonly name: string;
  readonly formerly: readonly string[];
  readonly objects: readonly KubeObject[];
}

export interface Rehomed {
  readonly stored: readonly StateResource[];
  /** Objects on their way to a phase that the run leaves out. They stay where they are meanwhile. */
  readonly waiting: readonly StateResource[];
}

export const isStoredObject = ({ type }: StateResource): boolean => type.startsWith("kubernetes:");
export const storedKey = (resource: StateResource): string => keyOf(refOf(storedObject(resource)));

function urnIn(phase: string, { urn, type }: StateResource): string {
  const [start] = urn.split(PHASE_TYPE);
  if (type.startsWith(PHASE_TYPE)) return `${start}${PHASE_TYPE}${phase}::${phase}`;
  const command = commandOfUrn(urn);
  return `${start}${PHASE_TYPE}${phase}$${type}::${command ? `${phase}/${command}` : nameOfUrn(urn)}`;
}

function moved(
  stored: readonly StateResource[],
  destinationOf: (resource: StateResource) => string | undefined,
): StateResource[] {
  const urns = new Map(
    stored.flatMap((resource) => {
      const phase = destinationOf(resource);
      return phase ? [[resource.urn, urnIn(phase, resource)] as const] : [];
    }),
  );
  if (urns.size === 0) return [...stored];
  return stored.map((resource) => ({
    ...resource,
    urn: urns.get(resource.urn) ?? resource.urn,
    formerUrn: resource.formerUrn ?? (urns.has(resource.urn) ? resource.urn : undefined),
    dependencies: resource.dependencies?.map((urn) => urns.get(urn) ?? urn),
  }));
}

/** An add-on that the run leaves out keeps its name, unless an earlier run has begun to change it. */
function renamed(
  stored: readonly StateResource[],
  owners: readonly Owner[],
  standings: ReadonlyMap<string, Standing>,
): StateResource[] {
  const recorded = recordedPhases(stored).map(({ name }) => name);
  const names = new Map<string | undefined, string>();
  for (const { name, formerly } of owners.filter((owner) => owner.formerly.length > 0)) {
    const mounted = [...formerly, name].filter((one) => recorded.includes(one));
    if (mounted.length > 1)
      throw new Refusal(`${mounted.join(" and ")} are both mounted, so they can't be one add-on. Check \`formerly\`.`);
    if (!standings.has(name) || recorded.includes(name)) for (const former of formerly) names.set(former, name);
  }
  return moved(stored, ({ urn }) => names.get(phaseOfUrn(urn)));
}

/** The phase that declares each object, by its key. */
function ownersByKey(owners: readonly Owner[]): Map<string, Owner> {
  const byKey = new Map<string, Owner>();
  for (const owner of owners) {
    for (const ref of owner.objects.map(refOf)) {
      const other = byKey.get(keyOf(ref));
      if (other && other !== owner)
        throw new Refusal(`${other.name} and ${owner.name} both declare the ${describeRef(ref)}. Keep it in one.`);
      byKey.set(keyOf(ref), owner);
    }
  }
  return byKey;
}

/** The CRD's new phase applies it under its own label, so the former one only has to forget it. */
function withoutCrds(command: StateResource, leaves: (crd: KubeObject) => boolean): StateResource {
  const environment = command.inputs?.environment;
  const hashes = Object.entries(JSON.parse(environment?.NESTOR_INPUT ?? "{}") as CrdHashes);
  const NESTOR_INPUT = JSON.stringify(Object.fromEntries(hashes.filter(([name]) => !leaves(crdNamed(name)))));
  return { ...command, inputs: { ...command.inputs, environment: { ...environment, NESTOR_INPUT } } };
}

export function rehome(
  resources: readonly StateResource[],
  owners: readonly Owner[],
  standings: ReadonlyMap<string, Standing>,
): Rehomed {
  const stored = renamed(resources, owners, standings);
  const byKey = ownersByKey(owners);
  const newOwner = (object: KubeObject, from: string): string | undefined => {
    const to = byKey.get(keyOf(refOf(object)));
    if (!to || to.name === from || to.formerly.includes(from)) return undefined;
    const [what, standing] = [`the ${describeRef(refOf(object))}`, standings.get(from)];
    if (!standing && !owners.some(({ name }) => name === from)) {
      throw new Refusal(
        `${to.name} declares ${what}, which belongs to ${from}, and ${from} has left the topology. If that is ` +
          `a rename, give ${to.name} \`formerly: ${from}\`. Otherwise add ${from} to \`retire\`.`,
      );
    }
    if (standing?.state === "held" && !standings.has(to.name))
      throw new Refusal(`${what} moves to ${to.name} from ${from}, which is ${standing.reason}`);
    return to.name;
  };
  const destinations = new Map(
    stored.filter(isStoredObject).flatMap((resource) => {
      const to = newOwner(storedObject(resource), phaseOfUrn(resource.urn) ?? "");
      return to ? [[resource, to] as const] : [];
    }),
  );
  const waiting = [...destinations].flatMap(([resource, to]) => (standings.has(to) ? resource : []));
  const staying = stored.map((resource) => {
    const from = phaseOfUrn(resource.urn) ?? "";
    const leaves = (crd: KubeObject): boolean => newOwner(crd, from) !== undefined;
    const losesCrd = isCrdCommand(resource.urn) && recordedCrds([resource]).some(({ name }) => leaves(crdNamed(name)));
    return losesCrd ? withoutCrds(resource, leaves) : resource;
  });
  return { stored: moved(staying, (it) => (waiting.includes(it) ? undefined : destinations.get(it))), waiting };
}
