import type { GiteaSettings } from "../topology/types";
import type { Auth, ContractEntry } from "./types";

/** Applications rely on these names and ports. An addition raises the minor; a change or a removal, the major. */
export const CONTRACT_VERSION = "1.0";

const NAME = "app.kubernetes.io/name";
const INSTANCE = "app.kubernetes.io/instance";
const COMPONENT = "app.kubernetes.io/component";
const open: Auth = { kind: "none" };

function password(login: string, secret: string, key: string = "password"): Auth {
  return { kind: "password", login, secret, key };
}

// prettier-ignore
const PLATFORM: readonly ContractEntry[] = [
  { id: "portal-ui", title: "Portal", purpose: "Every endpoint and its state", layer: "platform",
    phase: "portal", namespace: "portal", service: "portal", port: 80, protocol: "http", auth: open,
    exposed: true, target: { selector: { app: "portal" }, containerPort: 8080, hostPort: 8080, probePath: "/readyz" } },
  { id: "k8s-dashboard-ui", title: "Kubernetes Dashboard", purpose: "Workloads, logs and events", layer: "platform",
    phase: "dashboard", namespace: "kubernetes-dashboard", service: "kubernetes-dashboard-kong-proxy", port: 443,
    protocol: "https", auth: { kind: "token", serviceAccount: "admin-user" },
    exposed: true, target: { containerPort: 8443, selector: { [NAME]: "kong", [COMPONENT]: "app", [INSTANCE]: "kubernetes-dashboard" },
      nodePortService: { name: "kubernetes-dashboard-nodeport" } } },
  { id: "ceph-dashboard-ui", title: "Ceph Dashboard", purpose: "Disks, pools and their health", layer: "platform",
    phase: "ceph", backend: "ceph", namespace: "rook-ceph", service: "rook-ceph-mgr-dashboard", port: 8443,
    protocol: "https", auth: password("admin", "rook-ceph-dashboard-password"),
    exposed: true, target: { containerPort: 8443, unfenced: true, selector: { app: "rook-ceph-mgr", mgr_role: "active", rook_cluster: "rook-ceph" } } },
  { id: "registry", title: "Registry", purpose: "Container images; nodes pull from registry:80", layer: "platform",
    phase: "registry", namespace: "registry", service: "registry", port: 80, protocol: "http", auth: open },
  { id: "s3-datalake-ceph", title: "S3 (Ceph)", purpose: "Object storage", layer: "platform",
    phase: "datalake", backend: "ceph", namespace: "rook-ceph", service: "rook-ceph-rgw-datalake", port: 80,
    protocol: "http", auth: { kind: "bucket-keys" } },
  { id: "s3-datalake-light", title: "S3 (SeaweedFS)", purpose: "Object storage", layer: "platform",
    phase: "monitoring", backend: "local-path", namespace: "s3", service: "seaweedfs", port: 8333,
    protocol: "http", auth: { kind: "bucket-keys" } },
  { id: "metrics-server", title: "Metrics API", purpose: "CPU and memory figures for kubectl top", layer: "platform",
    phase: "metrics-server", namespace: "kube-system", service: "metrics-server", port: 443, protocol: "https", auth: open },
];

// prettier-ignore
const MONITORING: readonly ContractEntry[] = [
  { id: "grafana-ui", title: "Grafana", purpose: "Dashboards, metrics and logs", layer: "monitoring",
    phase: "monitoring", namespace: "monitoring", service: "kube-prometheus-stack-grafana", port: 80, protocol: "http",
    auth: password("admin", "kube-prometheus-stack-grafana", "admin-password"),
    exposed: true, target: { containerPort: 3000, probePath: "/api/health", selector: { [NAME]: "grafana", [INSTANCE]: "kube-prometheus-stack" } } },
  { id: "mailpit-ui", title: "Mailpit", purpose: "The inbox that alerts go to", layer: "monitoring",
    phase: "monitoring", namespace: "mail", service: "mailpit", port: 80, protocol: "http", auth: open,
    exposed: true, target: { selector: { app: "mailpit" }, containerPort: 8025, hostPort: 8025 } },
  { id: "mailpit-smtp", title: "Mailpit SMTP", purpose: "Takes mail from Alertmanager and the nodes", layer: "monitoring",
    phase: "monitoring", namespace: "mail", service: "mailpit", port: 1025, protocol: "tcp", auth: open,
    exposed: true, target: { selector: { app: "mailpit" }, containerPort: 1025, hostPort: 1025 } },
  { id: "prometheus-api", title: "Prometheus", purpose: "Metrics and their queries", layer: "monitoring",
    phase: "monitoring", namespace: "monitoring", service: "kube-prometheus-stack-prometheus", port: 9090, protocol: "http", auth: open },
  { id: "alertmanager-api", title: "Alertmanager", purpose: "Groups and routes alerts", layer: "monitoring",
    phase: "monitoring", namespace: "monitoring", service: "kube-prometheus-stack-alertmanager", port: 9093, protocol: "http", auth: open },
  { id: "loki-api", title: "Loki", purpose: "Logs and their queries", layer: "monitoring",
    phase: "monitoring", namespace: "monitoring", service: "loki", port: 3100, protocol: "http", auth: open },
];

// prettier-ignore
function gitops({ namespace, argocdNamespace, adminUser }: GiteaSettings): ContractEntry[] {
  return [
    { id: "gitea-ui", title: "Gitea", purpose: "Git repositories", layer: "gitops",
      phase: "gitops", namespace, service: "gitea-http", port: 80, protocol: "http", auth: password(adminUser, "gitea-admin"),
      exposed: true, target: { selector: { app: "gitea" }, containerPort: 3000, hostPort: 3000, probePath: "/api/healthz",
      nodePortService: { port: 3000 } } },
    { id: "argocd-ui", title: "Argo CD", purpose: "Deploys what Git holds", layer: "gitops",
      phase: "gitops", namespace: argocdNamespace, service: "argocd-server", port: 80, protocol: "http",
      auth: password("admin", "argocd-initial-admin-secret"),
      exposed: true, target: { selector: { [NAME]: "argocd-server" }, containerPort: 8080, probePath: "/healthz" } },
  ];
}

// prettier-ignore
const DATAOPS: readonly ContractEntry[] = [
  { id: "dagster-webserver", title: "Dagster", purpose: "Data pipelines and their runs", layer: "dataops",
    phase: "dataops", namespace: "dagster", service: "dagster-dagster-webserver", port: 80, protocol: "http", auth: open,
    exposed: true, target: { containerPort: 80, probePath: "/server_info", selector: { [NAME]: "dagster", [INSTANCE]: "dagster", component: "dagster-webserver" } } },
  { id: "marquez-web", title: "Marquez", purpose: "The lineage of each data set", layer: "dataops",
    phase: "dataops", namespace: "marquez", service: "marquez-web", port: 3000, protocol: "http", auth: open,
    exposed: true, target: { containerPort: 3000, selector: { [NAME]: "marquez", [INSTANCE]: "marquez", [COMPONENT]: "web" } } },
  { id: "mlflow-tracking", title: "MLflow", purpose: "Experiments and models", layer: "dataops",
    phase: "mlflow", namespace: "mlflow", service: "mlflow", port: 5000, protocol: "http", auth: open,
    exposed: true, target: { containerPort: 5000, hostPort: 5000, probePath: "/health", selector: { [NAME]: "mlflow", [INSTANCE]: "mlflow" } } },
  { id: "marquez-api", title: "Marquez API", purpose: "Takes OpenLineage events", layer: "dataops",
    phase: "dataops", namespace: "marquez", service: "marquez", port: 5000, protocol: "http", auth: open },
  { id: "postgres-rw", title: "PostgreSQL", purpose: "The primary, for reads and writes", layer: "dataops",
    phase: "dataops", namespace: "postgres", service: "pg-rw", port: 5432, protocol: "tcp", auth: password("pgvector", "pg-role-pgvector") },
  { id: "postgres-ro", title: "PostgreSQL replicas", purpose: "For reads only", layer: "dataops",
    phase: "dataops", namespace: "postgres", service: "pg-ro", port: 5432, protocol: "tcp", auth: password("pgvector", "pg-role-pgvector") },
  { id: "postgres-cache", title: "PostgreSQL cache", purpose: "The applications' shared cache database", layer: "dataops",
    phase: "dataops", namespace: "postgres", service: "pg-rw", port: 5432, protocol: "tcp", auth: password("cache", "pg-role-cache") },
];

/** The contract: every endpoint that the platform can offer. A topology may move Gitea and Argo CD, and nothing else. */
export function contractOf(gitea: GiteaSettings): ContractEntry[] {
  return [...PLATFORM, ...MONITORING, ...gitops(gitea), ...DATAOPS];
}
