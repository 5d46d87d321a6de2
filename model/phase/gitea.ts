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
  /** The generated secret with which it encrypts what it stores. */
  secretKey: "gitea-secret-key",
} as const;

/** Its key `secret` signs Gitea's webhooks to Argo CD. */
export function webhookSecretOf({ gitea }: Topology): Required<ObjectRef> {
  return { resource: "secret", namespace: gitea.argocdNamespace, name: "argocd-webhook-shared" };
}

export const SEED_BRANCH = "main";

/** `toy` is for benches and `apps` for prod. */
export type SeedVariant = "toy" | "apps";

export interface Seed {
  readonly variant: SeedVariant;
  readonly organisation: string;
  readonly repository: string;
  /** Content by path. */
  readonly files: Readonly<Record<string, string>>;
  readonly webhookUrl: string;
}

export function refuseSeedOnOtherKind({ stack, kind }: Pick<Topology, "stack" | "kind">, variant: SeedVariant): void {
  if (variant === "toy" && kind === "prod") {
    throw new Refusal(`the toy repository is for benches, and ${stack} is prod. Seed its app-of-apps instead.`);
  }
  if (variant === "apps" && kind === "bench") {
    throw new Refusal(`the app-of-apps is for prod, and ${stack} is a bench. Seed its toy repository instead.`);
  }
}
