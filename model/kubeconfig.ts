import { createHash } from "node:crypto";

export interface ClusterEntry {
  readonly server: string;
  readonly "certificate-authority-data"?: string;
  readonly [field: string]: unknown;
}

/** One cluster and one user, with every file that they name read in. */
export interface Credentials {
  readonly cluster: ClusterEntry;
  readonly user: Readonly<Record<string, unknown>>;
}

export interface Kubeconfig {
  readonly apiVersion: "v1";
  readonly kind: "Config";
  readonly "current-context"?: string;
  readonly clusters: readonly { readonly name: string; readonly cluster: ClusterEntry }[];
  readonly users: readonly { readonly name: string; readonly user: Credentials["user"] }[];
  readonly contexts: readonly { readonly name: string; readonly context: { cluster: string; user: string } }[];
}

/** SHA-256 of the CA certificate in DER, as `openssl x509 -fingerprint -sha256` has it; of the URL if there is no CA. */
export function fingerprintOf(cluster: ClusterEntry): string {
  const pem = Buffer.from(cluster["certificate-authority-data"] ?? "", "base64").toString();
  const body = /-----BEGIN CERTIFICATE-----([^-]+)-----END/.exec(pem)?.[1];
  return createHash("sha256")
    .update(body ? Buffer.from(body, "base64") : pem || cluster.server)
    .digest("hex");
}

export function shortFingerprint(fingerprint: string): string {
  return fingerprint.slice(0, 12);
}

/** Cluster, user and context all bear the stack's name, so that two stacks never share an entry. */
export function kubeconfigOf(stack: string, { cluster, user }: Credentials): Kubeconfig {
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": stack,
    clusters: [{ name: stack, cluster }],
    users: [{ name: `${stack}-admin`, user }],
    contexts: [{ name: stack, context: { cluster: stack, user: `${stack}-admin` } }],
  };
}
