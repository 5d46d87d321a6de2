import { Refusal } from "../common/errors";
import type { ObjectRef } from "./kube-object";
import type { Topology } from "../topology/types";

/** Names that Gitea's manifests and the tasks that talk to it must agree on. Its namespace comes from the topology. */
export const GITEA = {
  deployment: "gitea",
  service: "gitea-http",
  port: 3000,
  configFile: "/etc/gitea/app.ini",
  /** Holds `username` and `password`. */
  adminSecret: "gitea-admin",
  /** The user who may push to the application's repository and do nothing else, and the Secret with its token. */
  pushUser: "nestor-push",
  pushSecret: "gitea-push",
  /** In Argo CD's namespace, with the token that reads the repositories. */
  argocdSecret: "gitea-repositories",
  /** The generated secret with which it encrypts what it stores. */
  secretKey: "gitea-secret-key",
} as const;

export interface Repository {
  readonly organisation: string;
  readonly repository: string;
}

/** An access token, kept in a Secret as `username` and `password`. */
export interface GiteaToken {
  readonly username: string;
  readonly scope: "read:repository" | "write:repository";
  /** A generated secret. Another value asks for another token. */
  readonly generation: string;
  readonly secret: { readonly namespace: string; readonly name: string };
  readonly labels?: Readonly<Record<string, string>>;
  /** The Secret's other keys. Each further set has a Secret of its own, whose name ends in its number. */
  readonly variants?: readonly Readonly<Record<string, string>>[];
}

/** Every spelling of Gitea's Service. Argo CD matches them as prefixes, which without the slash would fit other hosts. */
export function argocdPrefixesOf({ namespace, serviceUrl }: Topology["gitea"]): string[] {
  const hosts = [".svc.cluster.local", ".svc", ""].map((domain) => `http://${GITEA.service}.${namespace}${domain}`);
  return [...new Set([serviceUrl, ...hosts, ...hosts.map((host) => `${host}:80`)])].map((url) => `${url}/`);
}

/** Its key `secret` signs Gitea's webhooks to Argo CD. */
export function webhookSecretOf({ gitea }: Topology): Required<ObjectRef> {
  return { resource: "secret", namespace: gitea.argocdNamespace, name: "argocd-webhook-shared" };
}

export const SEED_BRANCH = "main";

/** `toy` is for benches and `apps` for prod. */
export type SeedVariant = "toy" | "apps";

export interface Seed extends Repository {
  readonly variant: SeedVariant;
  /** Content by path. */
  readonly files: Readonly<Record<string, string>>;
  readonly webhookUrl: string;
}

/** Gitea allows capitals and underscores, which Kubernetes does not. */
export function applicationNameOf({ organisation, repository }: Repository): string {
  return `${organisation}-${repository}`
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 63)
    .replace(/^-|-$/g, "");
}

export function refuseSeedOnOtherKind({ stack, kind }: Pick<Topology, "stack" | "kind">, variant: SeedVariant): void {
  if (variant === "toy" && kind === "prod") {
    throw new Refusal(`the toy repository is for benches, and ${stack} is prod. Seed its app-of-apps instead.`);
  }
  if (variant === "apps" && kind === "bench") {
    throw new Refusal(`the app-of-apps is for prod, and ${stack} is a bench. Seed its toy repository instead.`);
  }
}
