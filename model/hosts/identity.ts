import { z } from "zod";
import { rotationsSchema } from "../phase/passwords";

export const IDENTITY_FORMAT = 1;

/** Where a node says which stack it belongs to, as one line: the stack's name, a space, its id. */
export const MARKER_PATH = "/etc/nestor/stack";
/** Holds the marker of the stack that put the node in its cluster. */
export const ORIGIN_PATH = "/etc/kubernetes/nestor-origin";

const hostSchema = z.looseObject({
  /** As in known_hosts, less the host name: `ssh-ed25519 AAAA…`. */
  hostKeys: z.array(z.string()).readonly(),
  /** The IP address that the other nodes and Kubernetes use. */
  address: z.string(),
  /** False until the marker is on the node. */
  marked: z.boolean(),
});

const leftoverSchema = z.object({
  resource: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  uid: z.string(),
});

const holdSchema = z.object({ phase: z.string(), until: z.iso.datetime(), by: z.string(), reason: z.string() });

/** What a stack is bound to. */
export const recordSchema = z.looseObject({
  format: z.literal(IDENTITY_FORMAT),
  stack: z.string(),
  /** Random, so that two clones' stacks of one name are told apart. */
  id: z.string().regex(/^[0-9a-f]{16}$/),
  /** Kept so that editing the file can't turn production's servers into a bench. */
  driver: z.enum(["lima", "sandbox", "existing"]).optional(),
  /** SHA-256 of the cluster's CA certificate. Absent until there is a cluster. */
  fingerprint: z.string().optional(),
  /** That of its control plane, as it was last seen. */
  kubernetesVersion: z.string().optional(),
  /** The same of Cilium. */
  ciliumVersion: z.string().optional(),
  /** The cluster ran before nestor knew it, so nestor never runs init or reset there. */
  adopted: z.boolean().optional(),
  /** What univ-lehavre/cluster had left on it when it was adopted. `up` deletes no other object that is not nestor's. */
  leftovers: z.array(leftoverSchema).optional(),
  /** State has held this cluster's secrets, so an empty one is a lost one. */
  mounted: z.boolean().optional(),
  /** `backups.keep`, as it was last applied. */
  backupsKept: z.record(z.string(), z.number()).optional(),
  /** A reset of every node has begun, so the next mount finishes it first. */
  resetting: z.boolean().optional(),
  /** A change of the cluster's members has begun, so `bootstrap` needs repair whatever the file now says. */
  converging: z.boolean().optional(),
  /** What a restore under way has found, and has left to do. */
  restore: z
    .object({
      /** The id of the backup that has the data. */
      backup: z.string().optional(),
      /** The volumes whose folders were still on a node that is being rebuilt. */
      whole: z.array(z.string()),
      /** The listings of the buckets that are not back yet. */
      buckets: z.array(z.string()),
    })
    .optional(),
  /** When `backup rehearse` last worked and on which backup, and why it has failed since. */
  rehearsal: z.object({ at: z.string(), backup: z.string(), failure: z.string() }).partial().optional(),
  /** Where a bench's driver keeps its machines, which depends on the shell. */
  machinesFolder: z.string().optional(),
  /** The phases that every run leaves as they are. */
  holds: z.array(holdSchema).optional(),
  /** The passwords that `secrets rotate` has changed. */
  rotations: rotationsSchema.optional(),
  /** The SHA-256 of each upstream file that it has mounted and that nestor ships none for, by `ID-VERSION/PATH`. */
  sources: z.record(z.string(), z.string()).optional(),
  hosts: z.record(z.string(), hostSchema as z.ZodType<BoundHost>),
});

/** Fields that a newer nestor wrote are kept in the file, and left out of these types. */
export type BoundHost = Readonly<z.infer<z.ZodObject<typeof hostSchema.shape>>>;
export type IdentityRecord = Readonly<z.infer<z.ZodObject<typeof recordSchema.shape>>>;

export type Hold = z.infer<typeof holdSchema>;
export type Leftover = z.infer<typeof leftoverSchema>;

export function markerOf({ stack, id }: Pick<IdentityRecord, "stack" | "id">): string {
  return `${stack} ${id}`;
}

/** Whether a marker is that of a stack of this name, whatever its id. */
export function isOfNamesake(marker: string, stack: string): boolean {
  return marker.startsWith(`${stack} `);
}

/** For every refusal that a clone with no state meets. */
export function recoveryHint(stack: string): string {
  return `If this clone has lost the state of ${stack}, or never had it, run \`nestor stack recover -s ${stack}\`.`;
}
