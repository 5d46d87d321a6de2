import { sha256 } from "../common/digest";
import { RUNNER } from "../engine/runner-call";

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
  return sha256(body ? Buffer.from(body, "base64") : pem || cluster.server);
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

/** `nestor-runner tunnel STACK ROOT` is a credential plugin. State holds this word. */
export const TUNNEL_VERB = "tunnel";

/** Whether the login comes from that plugin, which has it from the stack's own kubeconfig. */
export function opensTunnel({ user }: Credentials): boolean {
  const args = (user.exec as { args?: readonly string[] | null } | undefined)?.args;
  return args?.[0]?.endsWith(RUNNER) === true && args[1] === TUNNEL_VERB;
}

/** The login as a credential plugin gives it, if it is a token or a certificate. */
export function staticLogin({ user }: Credentials): Readonly<Record<string, string>> | undefined {
  if (typeof user.token === "string") return { token: user.token };
  const [certificate, key] = [user["client-certificate-data"], user["client-key-data"]];
  if (typeof certificate !== "string" || typeof key !== "string") return undefined;
  const decode = (data: string): string => Buffer.from(data, "base64").toString();
  return { clientCertificateData: decode(certificate), clientKeyData: decode(key) };
}
