// A CRD's schema is too large for state, which the engine writes whole at each step. A task applies CRDs, and state
// keeps their names and hashes.
import { digestOf } from "../common/digest";
import { storedForm } from "../common/stored-form";
import { PHASE_LABEL, type KubeObject } from "../phase/kube-object";
import { placeholdersIn } from "../phase/placeholders";
import { isKept } from "../phase/releases";
import { withoutBlankCaBundles } from "./object-review";
import { commandOfUrn, kindOfType, nameOfUrn, phaseOfUrn, type StateResource } from "./state";

const KIND = "CustomResourceDefinition";
/** The name of a phase's first Command that applies CRDs. Those of its later steps have it as a prefix. */
export const CRDS = "crds";

/** That Command's input: the hash of each CRD, by name. */
export type CrdHashes = Readonly<Record<string, string>>;

export interface RecordedCrd {
  readonly name: string;
  readonly hash: string;
  /** Its uid and generation as the task left them. While they hold, nobody has changed its spec. */
  readonly version?: string;
}

/** Ends the hash of a CRD that stays when no phase declares it any more. */
const KEPT = "+keep";

const hashes = new WeakMap<KubeObject, string>();
const plain = new WeakMap<KubeObject, boolean>();

/** One with a secret in it stays with the provider, which keeps that encrypted. */
export function isAppliedByTask(object: KubeObject): boolean {
  if (object.kind !== KIND) return false;
  if (!plain.has(object)) plain.set(object, placeholdersIn(JSON.stringify(object)).length === 0);
  return plain.get(object) === true;
}

export function crdHash(crd: KubeObject): string {
  if (!hashes.has(crd)) hashes.set(crd, digestOf(crd) + (isKept(crd) ? KEPT : ""));
  return hashes.get(crd) as string;
}

export const isKeptCrd = ({ hash }: RecordedCrd): boolean => hash.endsWith(KEPT);

export function crdHashes(crds: readonly KubeObject[]): CrdHashes {
  return Object.fromEntries(crds.map((crd) => [crd.metadata.name, crdHash(crd)]));
}

export function crdManifest(crd: KubeObject, phase: string): KubeObject {
  return storedForm({
    ...withoutBlankCaBundles(crd),
    metadata: { ...crd.metadata, labels: { ...crd.metadata.labels, [PHASE_LABEL]: phase } },
  });
}

/** All that a phase can declare of it. */
export function crdContent({ spec, metadata: { labels, annotations } }: KubeObject): object {
  return { spec, metadata: { labels, annotations } };
}

export function crdNamed(name: string): KubeObject {
  return { apiVersion: "apiextensions.k8s.io/v1", kind: KIND, metadata: { name } };
}

export function isCrdCommand(urn: string): boolean {
  return commandOfUrn(urn)?.split("/")[0] === CRDS;
}

/** What such a Command holds, in state or in one of the engine's steps. */
export function crdsOfCommand(command: Pick<StateResource, "inputs" | "outputs"> | null | undefined): RecordedCrd[] {
  const versions = JSON.parse(command?.outputs?.stdout || "{}") as Record<string, string>;
  const input = JSON.parse(command?.inputs?.environment?.NESTOR_INPUT ?? "{}") as CrdHashes;
  return Object.entries(input).map(([name, hash]) => ({ name, hash, version: versions[name] }));
}

/** Without `phase`, those of all phases. */
export function recordedCrds(resources: readonly StateResource[], phase?: string): RecordedCrd[] {
  const commands = resources.filter(({ urn }) => isCrdCommand(urn) && (!phase || phaseOfUrn(urn) === phase));
  return commands.flatMap(crdsOfCommand);
}

/**
 * Earlier releases gave CRDs to the provider, which deletes what the program stops declaring. So a run first marks each
 * `retainOnDelete`, and only one that state shows with that mark is left out.
 */
export function isReleasedCrd({ type, retainOnDelete }: Pick<StateResource, "type" | "retainOnDelete">): boolean {
  return kindOfType(type) === KIND && retainOnDelete === true;
}

/** What the next run would make of state. A CRD that no task applies stays, whatever its options. */
export function withoutReleasedCrds(resources: readonly StateResource[]): StateResource[] {
  const applied = recordedCrds(resources).map(({ name }) => name);
  const released = new Set(
    resources.flatMap((it) => (isReleasedCrd(it) && applied.includes(nameOfUrn(it.urn)) ? it.urn : [])),
  );
  return resources
    .filter(({ urn }) => !released.has(urn))
    .map((resource) => ({ ...resource, dependencies: resource.dependencies?.filter((urn) => !released.has(urn)) }));
}
