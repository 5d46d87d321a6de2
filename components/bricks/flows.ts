import { CEPH_NAMESPACE, s3StoreOf } from "../../model/storage";
import type { Topology } from "../../model/topology/types";
import type { Labels } from "./manifests";

export interface Pods {
  readonly namespace: string;
  /** Without it, every pod of the namespace. */
  readonly labels?: Labels;
}

export interface Flow {
  /** Names the policy on each side. */
  readonly name: string;
  /** `anywhere` includes nodes and the API server, which no selector can name. */
  readonly from: readonly Pods[] | "anywhere";
  readonly to: Pods | "anywhere" | "api-server" | "internet";
  /** TCP ports of the pod, never of its Service. Without it, all. */
  readonly ports?: readonly number[];
}

function pods(namespace: string, labels?: Labels): Pods {
  return { namespace, labels };
}

function named(namespace: string, name: string): Pods {
  return pods(namespace, { "app.kubernetes.io/name": name });
}

function within(namespace: string): Flow {
  return { name: `within-${namespace}`, from: [pods(namespace)], to: pods(namespace) };
}

/** Every connection that the platform allows, but for DNS and for the UIs, which their exposure opens. */
export function flowsOf(topology: Topology): Flow[] {
  const { namespace: giteaNamespace, argocdNamespace } = topology.gitea;
  const store = s3StoreOf(topology);
  const [postgres, cnpg, dagster] = [pods("postgres"), pods("cnpg-system"), pods("dagster")];
  const [marquez, mlflow, monitoring] = [pods("marquez"), pods("mlflow"), pods("monitoring")];
  const [gitea, argocd, runner] = [pods(giteaNamespace), pods(argocdNamespace), pods("gitea-runner")];
  const [buildkit, certManager, ceph] = [pods("buildkit"), pods("cert-manager"), pods(CEPH_NAMESPACE)];
  const dashboard = pods("kubernetes-dashboard");
  const builders = [buildkit, runner, pods("dataops-builds"), pods("mlflow-builds")];
  const repoServer = named(argocdNamespace, "argocd-repo-server");
  const prometheus = named("monitoring", "prometheus");
  return [
    ...[argocd, postgres, cnpg, dagster, marquez, mlflow, monitoring, dashboard].map(({ namespace }) =>
      within(namespace),
    ),
    {
      name: "api-server",
      from: [
        ...[argocd, postgres, cnpg, dagster, monitoring, certManager, dashboard],
        ...[pods("portal"), pods("local-path-storage")],
      ],
      to: "api-server",
    },

    { name: "cert-manager-webhook", from: "anywhere", to: named("cert-manager", "webhook"), ports: [10250] },
    { name: "cnpg-webhook", from: "anywhere", to: cnpg, ports: [9443] },
    {
      name: "prometheus-webhook",
      from: "anywhere",
      to: pods("monitoring", { app: "kube-prometheus-stack-operator" }),
      ports: [10250],
    },

    // Rook's daemons talk to the nodes' kernels and CSI plugins on ports that they pick.
    { name: "ceph-clients", from: "anywhere", to: ceph },
    { name: "ceph-daemons", from: [ceph], to: "anywhere" },
    {
      name: "s3",
      from: [monitoring, postgres, dagster, mlflow],
      to: pods(store.namespace, store.podLabels),
      ports: [store.podPort],
    },

    // Its targets include the kubelets and the control plane, on the nodes' own addresses.
    { name: "scrape", from: [prometheus], to: "anywhere" },
    { name: "smtp", from: "anywhere", to: pods("mail"), ports: [1025] },
    { name: "alert-mail", from: [named("monitoring", "alertmanager")], to: pods("mail"), ports: [1025] },

    { name: "git", from: [repoServer, runner], to: gitea, ports: [3000] },
    { name: "git-webhook", from: [gitea], to: named(argocdNamespace, "argocd-server"), ports: [8080] },
    { name: "git-upstream", from: [repoServer], to: "internet", ports: [22, 80, 443, 5000, 9418] },

    { name: "image-pulls", from: "anywhere", to: pods("registry"), ports: [5000] },
    { name: "registry", from: [dagster, ...builders], to: pods("registry"), ports: [5000] },
    { name: "builds", from: [runner], to: buildkit, ports: [1234] },
    { name: "build-downloads", from: builders, to: "internet", ports: [80, 443] },

    { name: "cnpg-instances", from: [cnpg], to: postgres },
    { name: "cnpg-operator", from: [postgres], to: cnpg },
    { name: "postgres", from: [dagster, marquez, mlflow, pods("citation-serving")], to: postgres, ports: [5432] },
    { name: "lineage", from: [dagster], to: marquez, ports: [5000] },
    { name: "tracking", from: [dagster], to: mlflow, ports: [5000] },
    { name: "internet", from: [dagster], to: "internet", ports: [80, 443] },
  ];
}
