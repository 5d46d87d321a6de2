import { applicationNameOf, SEED_BRANCH, type Seed } from "../../../model/phase/gitea";
import { refOf, resourceOf, type KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import type { Topology } from "../../../model/topology/types";
import { mergeBricks } from "../../bricks/merge";
import { SEED_PHASE, seedOf, seedRepository, WEBHOOK_SECRET } from "./seed-repository";
import { removeSeed, shareSecret, withdrawSecret, writeSeed } from "./tasks";
import { TOY_NAMESPACE, toyWorkflows } from "./toy-workflows";

const ARGO = "argoproj.io/v1alpha1";
const THIS_CLUSTER = "https://kubernetes.default.svc";

/** Argo CD takes a Gitea webhook for one of Gogs, and checks its signature against that key. */
const WEBHOOK_KEYS = ["webhook.gogs.secret", "webhook.gitea.secret"];

function repositoryUrl({ gitea }: Topology, seed: Seed): string {
  return `${gitea.serviceUrl}/${seed.organisation}/${seed.repository}.git`;
}

function application(topology: Topology, seed: Seed, project: string, namespace: string): KubeObject {
  const source = { repoURL: repositoryUrl(topology, seed), targetRevision: SEED_BRANCH, path: "." };
  return {
    apiVersion: ARGO,
    kind: "Application",
    metadata: { namespace: topology.gitea.argocdNamespace, name: applicationNameOf(seed) },
    spec: {
      project,
      source: { ...source, directory: { recurse: true } },
      destination: { server: THIS_CLUSTER, namespace },
      syncPolicy: {
        automated: { prune: true, selfHeal: true },
        // The toy's namespace comes with Dagster, which may still be mounting.
        retry: { limit: -1, backoff: { duration: "10s", factor: 2, maxDuration: "2m" } },
      },
    },
  };
}

/** Its project lets the root application create other applications, and nothing else. */
function appOfApps(topology: Topology, seed: Seed): KubeObject[] {
  const namespace = topology.gitea.argocdNamespace;
  const project = {
    apiVersion: ARGO,
    kind: "AppProject",
    metadata: { namespace, name: applicationNameOf(seed) },
    spec: {
      sourceRepos: [repositoryUrl(topology, seed)],
      destinations: [{ server: THIS_CLUSTER, namespace }],
      namespaceResourceWhitelist: [{ group: "argoproj.io", kind: "Application" }],
    },
  };
  return [project, application(topology, seed, project.metadata.name, namespace)];
}

export const phase: PhaseDefinition = {
  name: SEED_PHASE,
  level: "API; Run for the repository and its webhook",
  needsParts: ["argocd"],
  tasks: [writeSeed, removeSeed, shareSecret, withdrawSecret],
  passwords: () => ({ "argocd-webhook": { opens: "Argo CD's webhook" } }),
  plan(topology) {
    const { argocdNamespace: namespace, organisation } = topology.gitea;
    const isBench = topology.kind === "bench";
    const seed = seedOf(topology, isBench ? "toy" : "apps");
    const objects = isBench ? [application(topology, seed, organisation, TOY_NAMESPACE)] : appOfApps(topology, seed);
    const share = {
      name: "webhook-secret",
      ...shareSecret.call(
        { secret: { namespace, name: "argocd-secret" }, keys: WEBHOOK_KEYS, value: WEBHOOK_SECRET },
        withdrawSecret,
      ),
    };
    return mergeBricks(
      seedRepository(topology, seed),
      {
        perimeter: { labelled: objects.map((object) => ({ resource: resourceOf(object), namespace })) },
        steps: [
          { kind: "tasks", tasks: [share] },
          { kind: "objects", objects },
        ],
        gate: { checks: objects.map((object) => ({ kind: "exists", object: refOf(object) })), timeoutSeconds: 120 },
      },
      isBench ? { perimeter: { labelled: toyWorkflows(SEED_PHASE).labelled } } : {},
    );
  },
};
