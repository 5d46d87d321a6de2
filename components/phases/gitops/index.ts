import { deployed } from "../../../model/phase/upgrades";
import { passwordIn } from "../../../model/contract";
import type { EndpointSpec } from "../../../model/phase/endpoint";
import { GITEA } from "../../../model/phase/gitea";
import { refOf } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import { pin, RAW } from "../../../model/upstream/sources";
import type { Topology } from "../../../model/topology/types";
import { exposureOf } from "../../bricks/exposure";
import { flow, named, pods, toApiServer, within } from "../../bricks/flows";
import { gitea, GITEA_SIZE } from "./gitea";
import { CLUSTER_RBAC } from "../../bricks/manifests";
import { mergeBricks, partOf, type Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { inTurn, moved, patched } from "../../bricks/upstream";
import { resources, rolledOut } from "../../bricks/workload";
import { closeDefaultProject, defaultProjectIsClosed, project } from "./projects";
import { grantAccess, setAdmin } from "./tasks";

/** Upstream's manifest sets none. */
const ARGO_RESOURCES = {
  "argocd-application-controller": resources("100m", "256Mi", "2Gi"),
  "argocd-repo-server": resources("50m", "128Mi", "1Gi"),
  "argocd-server": resources("25m", "128Mi", "512Mi"),
  "argocd-redis": resources("25m", "32Mi", "256Mi"),
};

function argoCd(topology: Topology): Brick {
  const namespace = topology.gitea.argocdNamespace;
  const ui = exposureOf(topology, "argocd-ui");
  const applications = project(topology);
  const adjust = inTurn(
    moved("argocd", namespace),
    // It would otherwise redirect to HTTPS, and mark its session cookie as secure.
    patched("ConfigMap", "argocd-cmd-params-cm", { data: { "server.insecure": "true" } }),
    ...Object.entries(ARGO_RESOURCES).map(([name, given]) =>
      patched(name.endsWith("controller") ? "StatefulSet" : "Deployment", name, {
        spec: {
          template: { spec: { containers: [{ name: name.replace("argocd-redis", "redis"), resources: given }] } },
        },
      }),
    ),
  );
  return {
    perimeter: { namespaces: [namespace], crdGroups: ["argoproj.io"], labelled: CLUSTER_RBAC },
    steps: [
      { kind: "objects", objects: [...closedNamespace(topology, namespace), ...ui.objects] },
      { kind: "source", source: "argo-cd", namespace, adjust },
      { kind: "objects", objects: [applications] },
      { kind: "tasks", tasks: [{ name: "default-project", ...closeDefaultProject.call({ namespace }) }] },
    ],
    gate: {
      checks: [
        ...["server", "repo-server", "redis"].map((part) => rolledOut({ namespace, name: `argocd-${part}` })),
        rolledOut({ namespace, name: "argocd-application-controller" }, "statefulset.apps"),
        { kind: "exists", object: refOf(applications) },
        defaultProjectIsClosed({ namespace }),
        ...ui.checks,
      ],
      timeoutSeconds: 600,
    },
  };
}

export const phase: PhaseDefinition = {
  name: "gitops",
  level: "Run",
  parts: { argocd: { summary: "Argo CD and its project", level: "API" } },
  images: {
    gitea:
      "docker.io/gitea/gitea:1.26.2-rootless@sha256:c5c21a7705a16f2b2369384a3b7d67c5ed761a818bbb0a55187b5cf98cdc2e68",
    argocd: "quay.io/argoproj/argocd:v3.4.3@sha256:b6d161b4984c4bffb8c02250252fdd17f23fa4e2aa25fada0e606e1fa08d2348",
    dex: "ghcr.io/dexidp/dex:v2.45.0@sha256:b8469881d3cb3a73001506f0d3aaefecb9c45d2311c1e0f405d8ac538316c59d",
    redis:
      "public.ecr.aws/docker/library/redis:8.2.3-alpine@sha256:08ad0b1d280850169a790dba1393ff7a90aef951fc19632cf4d3ce4f78e679ba",
  },
  sources: [pin("manifest", "argo-cd", "v3.4.3", `${RAW}/argoproj/argo-cd/%/manifests`, ["install.yaml"])],
  tasks: [setAdmin, grantAccess, closeDefaultProject],
  sizes: [GITEA_SIZE],
  upgrades({ gitea: { namespace, argocdNamespace } }) {
    const server = { namespace, name: GITEA.deployment };
    const argo = { namespace: argocdNamespace, name: "argocd-server" };
    const programs = [
      deployed("Gitea", server, "gitea", "it stops, and migrates its database as it starts"),
      deployed("Argo CD", argo, "argocd", "its pods restart, and the applications keep running"),
    ];
    return { programs, healthy: [rolledOut(server)] };
  },
  maxReplicas: { gitea: 3 },
  // prettier-ignore
  endpoints: ({ gitea }): EndpointSpec[] => [
    { id: "gitea-ui", title: "Gitea", purpose: "Git repositories", layer: "gitops", rank: 14, icon: "branch",
      namespace: gitea.namespace, service: "gitea-http", port: 80, protocol: "http",
      auth: passwordIn(gitea.adminUser, "gitea-admin"), target: { selector: { app: "gitea" }, containerPort: 3000,
      hostPort: 3000, probePath: "/api/healthz", nodePortService: { port: 3000 } },
      token: { secret: GITEA.pushSecret, key: "password" },
      variables: { GITEA_PUSH_URL: `http://${GITEA.pushUser}:{token}@${gitea.pushEndpoint ?? "{authority}"}/` +
        `${gitea.application.organisation}/${gitea.application.repository}.git` } },
    { id: "argocd-ui", title: "Argo CD", purpose: "Deploys what Git holds", layer: "gitops", rank: 15, icon: "cycle",
      part: "argocd",
      namespace: gitea.argocdNamespace, service: "argocd-server", port: 80, protocol: "http",
      auth: passwordIn("admin", "argocd-initial-admin-secret"),
      target: { selector: { "app.kubernetes.io/name": "argocd-server" }, containerPort: 8080,
      probePath: "/healthz" } },
  ],
  passwords: () => ({
    "gitea-admin-password": { opens: "Gitea, as its admin" },
    "gitea-push-token": { opens: "the application's repository, in GITEA_PUSH_URL" },
    "gitea-read-token": { opens: "Gitea's repositories to Argo CD" },
    "gitea-internal-token": { opens: "Gitea's internal API" },
    "gitea-jwt-secret": { opens: "Gitea's signed tokens" },
  }),
  flows: ({ gitea: { namespace, argocdNamespace: argocd } }) => [
    within(argocd),
    toApiServer(argocd),
    flow("git", [named(argocd, "argocd-repo-server")], pods(namespace), GITEA.port),
    flow("git-webhook", [namespace], named(argocd, "argocd-server"), 8080),
    flow("git-upstream", [named(argocd, "argocd-repo-server")], "internet", 22, 80, 443, 5000, 9418),
  ],
  plan: (topology) => mergeBricks(partOf(topology, "argocd", argoCd), gitea(topology)),
};
