import { refuseSeedOnOtherKind, webhookSecretOf, type Seed, type SeedVariant } from "../../../model/phase/gitea";
import { generatedSecret } from "../../../model/phase/placeholders";
import type { Topology } from "../../../model/topology/types";
import { argocdHostOf } from "../gitops/gitea";
import { secretOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { removeSeed, writeSeed } from "./tasks";
import { toyWorkflows } from "./toy-workflows";

export const SEED_PHASE = "gitops-seed";
/** The tasks read it from its Secret. In their input, it makes a rotation run them again. */
export const WEBHOOK_SECRET = generatedSecret("argocd-webhook");

const APPS_README = `# Applications

Argo CD keeps the cluster in line with the Application manifests in this repository, at any depth.
Add a file to deploy an application, and delete the file to stop managing it.
`;

export function seedOf(topology: Topology, variant: SeedVariant): Seed {
  refuseSeedOnOtherKind(topology, variant);
  const { organisation, repository, appsOrganisation, appsRepository } = topology.gitea;
  const webhookUrl = `http://${argocdHostOf(topology)}/api/webhook`;
  return variant === "toy"
    ? { variant, organisation, repository, webhookUrl, files: toyWorkflows(SEED_PHASE).files }
    : {
        variant,
        organisation: appsOrganisation,
        repository: appsRepository,
        webhookUrl,
        files: { "README.md": APPS_README },
      };
}

/** Gitea's half of the seed: the repository, its files, and a signed webhook to Argo CD. */
export function seedRepository(topology: Topology, seed: Seed): Brick {
  const secret = webhookSecretOf(topology);
  // Only the toy is nestor's to take back.
  const undo = seed.variant === "toy" ? { undo: removeSeed.name } : {};
  return {
    perimeter: { labelled: [{ resource: secret.resource, namespace: secret.namespace }] },
    steps: [
      { kind: "objects", objects: [secretOf(secret, { secret: WEBHOOK_SECRET })] },
      {
        kind: "tasks",
        tasks: [{ name: "repository", run: writeSeed.name, input: { ...seed, signature: WEBHOOK_SECRET }, ...undo }],
      },
    ],
    gate: { checks: [{ kind: "exists", object: secret }], timeoutSeconds: 120 },
  };
}
