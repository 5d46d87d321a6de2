import { passwordIn } from "../../../model/contract";
import type { EndpointSpec } from "../../../model/phase/endpoint";
import { GITEA } from "../../../model/phase/gitea";
import { refOf, type KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import { allPhases } from "../../../model/phase/registry";
import { pin, RAW } from "../../../model/upstream/sources";
import type { Topology } from "../../../model/topology/types";
import { exposureOf } from "../../bricks/exposure";
import { flow, named, pods, toApiServer, within } from "../../bricks/flows";
import { gitea, GITEA_SIZE } from "./gitea";
import { CLUSTER_RBAC } from "../../bricks/labelled";
import { customResource } from "../../bricks/manifests";
import { mergeBricks, partOf, type Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { inTurn, moved, patched } from "../../bricks/upstream";
import { resources, rolledOut } from "../../bricks/workload";
import { setAdmin } from "./tasks";

/** What the applications in Gitea may deploy, and where. */
function project({ gitea: { argocdNamespace, organisation, serviceUrl }, applications }: Topology): KubeObject {
  const namespaces = [
    ...allPhases().flatMap(({ takesApplications = [] }) => takesApplications),
    ...applications.namespaces,
  ];
  return customResource(
    "argoproj.io/v1alpha1",
    "AppProject",
    { namespace: argocdNamespace, name: organisation },
    {
      // A single star would stop at the first slash.
      sourceRepos: [`${serviceUrl.replace(/\/+$/, "")}/**`],
      destinations: namespaces.map((namespace) => ({ server: "https://kubernetes.default.svc", namespace })),
      clusterResourceWhitelist: [{ group: "", kind: "Namespace" }],
    },
  );
}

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
    ],
    gate: {
      checks: [
        ...["server", "repo-server", "redis"].map((part) => rolledOut({ namespace, name: `argocd-${part}` })),
        rolledOut({ namespace, name: "argocd-application-controller" }, "statefulset.apps"),
        { kind: "exists", object: refOf(applications) },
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
  tasks: [setAdmin],
  sizes: [GITEA_SIZE],
  maxReplicas: { gitea: 3 },
  // prettier-ignore
  endpoints: ({ gitea }): EndpointSpec[] => [
    { id: "gitea-ui", title: "Gitea", purpose: "Git repositories", layer: "gitops", rank: 14, icon: "branch",
      namespace: gitea.namespace, service: "gitea-http", port: 80, protocol: "http",
      auth: passwordIn(gitea.adminUser, "gitea-admin"), target: { selector: { app: "gitea" }, containerPort: 3000,
      hostPort: 3000, probePath: "/api/healthz", nodePortService: { port: 3000 } },
      variables: { GITEA_PUSH_URL:
        `http://${gitea.pushEndpoint ?? "{authority}"}/${gitea.organisation}/${gitea.repository}.git` } },
    { id: "argocd-ui", title: "Argo CD", purpose: "Deploys what Git holds", layer: "gitops", rank: 15, icon: "cycle",
      part: "argocd",
      namespace: gitea.argocdNamespace, service: "argocd-server", port: 80, protocol: "http",
      auth: passwordIn("admin", "argocd-initial-admin-secret"),
      target: { selector: { "app.kubernetes.io/name": "argocd-server" }, containerPort: 8080,
      probePath: "/healthz" } },
  ],
  flows: ({ gitea: { namespace, argocdNamespace: argocd } }) => [
    within(argocd),
    toApiServer(argocd),
    flow("git", [named(argocd, "argocd-repo-server")], pods(namespace), GITEA.port),
    flow("git-webhook", [namespace], named(argocd, "argocd-server"), 8080),
    flow("git-upstream", [named(argocd, "argocd-repo-server")], "internet", 22, 80, 443, 5000, 9418),
  ],
  plan: (topology) => mergeBricks(partOf(topology, "argocd", argoCd), gitea(topology)),
};
