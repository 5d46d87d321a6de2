// The encrypted copies of etcd, its keys and the stack's state that production keeps on its own nodes.
import { z } from "zod";
import { namesOf } from "../cluster/hosts";
import { parsedAs } from "../common/json";
import { SEED } from "../engine/runner-call";
import { nameOfUrn, type StateResource } from "../engine/state";
import { controlNodes, workerNodes } from "../topology/nodes";
import type { Topology } from "../topology/types";

export const COPIES_FOLDER = "/var/lib/nestor/copies";
export const STATE_COPY = `${COPIES_FOLDER}/stack.enc`;
/** The generated secret that encrypts the copies of etcd. The state holds its seed, and the passphrase opens the state. */
export const COPY_KEY_NAME = "node-copies-key";
const HOLDERS = 2;

/** By control node. Workers come first, since they don't fail with the control plane. */
export function copyHolders(topology: Topology): Record<string, string[]> {
  if (topology.kind !== "prod") return {};
  const controls = namesOf(controlNodes(topology));
  const all = [...namesOf(workerNodes(topology)), ...controls];
  const holdersOf = (control: string): string[] => all.filter((name) => name !== control).slice(0, HOLDERS);
  return Object.fromEntries(controls.map((control) => [control, holdersOf(control)]));
}

export function allHolders(topology: Topology): string[] {
  return [...new Set(Object.values(copyHolders(topology)).flat())].sort();
}

export interface StoredCopy {
  readonly node: string;
  readonly file: string;
  readonly date: string;
}

/** The copies of etcd among the names in a node's folder, as artifacts/backup/part.py names them. */
export function storedCopies(node: string, names: readonly string[]): StoredCopy[] {
  return names.flatMap((name) => {
    const stamp = /^etcd-(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)-[\w.-]+\.enc$/.exec(name);
    const date = stamp && `${stamp.slice(1, 4).join("-")}T${stamp.slice(4).join(":")}.000Z`;
    return date ? { node, file: `${COPIES_FOLDER}/${name}`, date } : [];
  });
}

const seedResource = (resources: readonly StateResource[]): StateResource | undefined =>
  resources.find(({ urn }) => nameOfUrn(urn) === SEED);

/** State without it has given the cluster no password, and is all that a refused first `up` leaves. */
export function hasSeed(resources: readonly StateResource[] = []): boolean {
  return seedResource(resources) !== undefined;
}

/** From state whose secrets are in clear. */
export function seedIn(resources: readonly StateResource[] = []): string | undefined {
  const outputs = seedResource(resources)?.outputs as { stdout?: { plaintext?: string } } | undefined;
  return parsedAs(z.string(), outputs?.stdout?.plaintext ?? "");
}
