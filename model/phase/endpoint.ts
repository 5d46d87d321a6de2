import type { Backend } from "../topology/types";
import type { SECTIONS } from "../topology/graph";

export type Layer = (typeof SECTIONS)[number]["name"];
export type Protocol = "http" | "https" | "tcp";

/** How to log in. It says where a secret is kept, and never holds one. */
export type Auth =
  | { readonly kind: "none" }
  | { readonly kind: "password"; readonly login: string; readonly secret: string; readonly key: string }
  | { readonly kind: "token"; readonly serviceAccount: string }
  /** Each consumer has S3 keys of its own, in its own namespace. */
  | { readonly kind: "bucket-keys" };

/** The pods behind an exposed endpoint. */
export interface Target {
  readonly selector: Readonly<Record<string, string>>;
  readonly containerPort: number;
  /** Only where the manifests are ours: over 1023, and outside the node port range. */
  readonly hostPort?: number;
  /** Adopted clusters have this name or port on the NodePort Service, and would lose their node port to another. */
  readonly nodePortService?: { readonly name?: string; readonly port?: number };
  /** Answers without a login. */
  readonly probePath?: string;
  /** Its namespace has no default denial, so a policy for this port would close the pods' other ports. */
  readonly unfenced?: true;
  /** Nothing can be changed or run through it. Any other endpoint with no `auth` gets a password on prod. */
  readonly readOnly?: true;
  /** A `tcp` endpoint gets one only if it speaks SMTP. */
  readonly smtp?: true;
  /** It refuses any Host or Origin but its names in the cluster, so the proxy checks those in its place. */
  readonly checksHost?: true;
  /** A path that acts on a GET's query too, which any page can have a browser send. The proxy refuses those. */
  readonly postOnly?: string;
}

export interface Service {
  readonly id: string;
  readonly title: string;
  readonly purpose: string;
  readonly layer: Layer;
  /** The phase that creates it. */
  readonly phase: string;
  readonly namespace: string;
  readonly service: string;
  readonly port: number;
  readonly protocol: Protocol;
  readonly auth: Auth;
  /** It exists on this backend only. */
  readonly backend?: Backend;
}

/** An endpoint as its phase declares it. With a `target` it is exposed. */
export interface EndpointSpec
  extends Omit<Service, "phase" | "layer" | "auth">, Partial<Pick<Service, "layer" | "auth">> {
  readonly target?: Target;
  /** It is left out with this part. */
  readonly part?: string;
  /** Its place in lists. Without one, it comes last. */
  readonly rank?: number;
  /** On its card in the portal. Without one, a box. */
  readonly icon?: string;
  /** For applications' env file. `{host}`, `{port}`, `{authority}`, `{password}` and `{token}` are filled in. */
  readonly variables?: Readonly<Record<string, string>>;
  /** The Secret of its namespace that holds `{token}`. */
  readonly token?: { readonly secret: string; readonly key: string };
  /** More of them, where its proxy asks for a password. */
  readonly loginVariables?: Readonly<Record<string, string>>;
}

/** One entry of the contract. A node port is never among its fields: Kubernetes picks it. */
export type ContractEntry = Service &
  ({ readonly exposed: true; readonly target: Target } | { readonly exposed?: undefined; readonly target?: undefined });

export type Route = "nodeport" | "hostport" | "internal";

/** An entry as one topology wants it. */
export type Endpoint = ContractEntry & {
  /** Its phase is in the topology's sequence. */
  readonly declared: boolean;
  readonly route: Route;
  /** The `app` label of the proxy that guards it with a password or a list of sources. */
  readonly guard?: string;
};

export interface Pods {
  readonly namespace: string;
  /** Without it, every pod of the namespace. */
  readonly labels?: Readonly<Record<string, string>>;
}

export interface Flow {
  /** Names the policy on each side. Flows of one name are one flow, which has all their senders. */
  readonly name: string;
  /** `anywhere` includes nodes and the API server, which no selector can name. */
  readonly from: readonly Pods[] | "anywhere";
  readonly to: Pods | "anywhere" | "api-server" | "internet";
  /** TCP ports of the pod, never of its Service. Without it, all. */
  readonly ports?: readonly number[];
}
