import type { DriverName } from "../topology/types";

export const IDENTITY_FORMAT = 1;

/** Where a node says which stack it belongs to, as one line: the stack's name, a space, its id. */
export const MARKER_PATH = "/etc/nestor/stack";
/** Holds the marker of the stack that put the node in its cluster. */
export const ORIGIN_PATH = "/etc/kubernetes/nestor-origin";

export interface BoundHost {
  /** As in known_hosts, less the host name: `ssh-ed25519 AAAA…`. */
  readonly hostKeys: readonly string[];
  /** The IP address that the other nodes and Kubernetes use. */
  readonly address: string;
  /** False until the marker is on the node. */
  readonly marked: boolean;
}

/** What a stack is bound to. */
export interface IdentityRecord {
  readonly format: typeof IDENTITY_FORMAT;
  readonly stack: string;
  /** Random, so that two clones' stacks of one name are strangers. */
  readonly id: string;
  /** Kept so that editing the file can't turn production's servers into a bench. */
  readonly driver?: DriverName;
  /** SHA-256 of the cluster's CA certificate. Absent until there is a cluster. */
  readonly fingerprint?: string;
  /** The cluster ran before nestor knew it, so nestor never runs init or reset there. */
  readonly adopted?: boolean;
  /** A reset of every node has begun, so the next mount finishes it first. */
  readonly resetting?: boolean;
  /** A change of the cluster's members has begun, so `bootstrap` needs repair whatever the file now says. */
  readonly converging?: boolean;
  /** Where a bench's driver keeps its machines, which depends on the shell. */
  readonly machinesFolder?: string;
  readonly hosts: Readonly<Record<string, BoundHost>>;
}

export function markerOf({ stack, id }: Pick<IdentityRecord, "stack" | "id">): string {
  return `${stack} ${id}`;
}
