import { deployed } from "../../../model/phase/upgrades";
import { rolledOut } from "../../bricks/workload";
import type { EndpointSpec } from "../../../model/phase/endpoint";
import type { PhaseDefinition } from "../../../model/phase";
import { onlyWith } from "../../../model/phase/parts";
import { chart, GITHUB } from "../../../model/upstream/sources";
import { flow, named, pods, toApiServer, toS3, within } from "../../bricks/flows";
import { alertFlows } from "./alertmanager";
import { SHIPPER_SIZE } from "./log-shipper";
import { logs, LOKI_SIZE } from "./loki";
import { mailpit } from "./mailpit";
import { mergeBricks, partOf } from "../../bricks/merge";
import { MONITORING_NAMESPACE as namespace } from "../../bricks/monitors";
import { growth } from "../../bricks/sizes";
import { closedNamespace } from "../../bricks/network-policy";
import { OPERATOR, prometheusStack } from "./prometheus";
import { GRAFANA_PASSWORD, GRAFANA_UI, setGrafanaPassword } from "./grafana";
import { SIZES } from "./sizes";
import { seaweedfs, SEAWEEDFS_SIZE } from "./seaweedfs";

export const phase: PhaseDefinition = {
  name: "monitoring",
  level: "Run",
  // prettier-ignore
  parts: {
    prometheus: { summary: "Prometheus, its operator, and every phase's monitors and rules" },
    alertmanager: { summary: "Alertmanager, which tells Mailpit and `alerts.to`", needs: ["prometheus", "mailpit"] },
    "node-exporter": { summary: "The hosts' metrics", needs: ["prometheus"] },
    "kube-state-metrics": { summary: "The metrics of Kubernetes' objects", needs: ["prometheus"], level: "API" },
    grafana: { summary: "Grafana and its dashboards", needs: ["prometheus"], level: "API" },
    loki: { summary: "Loki, its bucket and the log shipper", level: "API" },
    mailpit: { summary: "An inbox for alerts" },
  },
  sizes: [...Object.values(SIZES), LOKI_SIZE, SHIPPER_SIZE, SEAWEEDFS_SIZE],
  operators: { "monitoring.coreos.com": OPERATOR },
  upgrades: () => ({
    programs: [
      deployed("Prometheus' operator", OPERATOR, "prometheus-operator", "Prometheus and Alertmanager restart"),
    ],
    healthy: [rolledOut(OPERATOR)],
  }),
  images: {
    "node-exporter":
      "quay.io/prometheus/node-exporter:v1.11.1-distroless@sha256:6112664fd761bb964d8a2d3d0119d6c8402618a89edbb3a43c8f7b4090fb53c9",
    "grafana-init":
      "docker.io/library/busybox:1.38.0@sha256:fd8d9aa63ba2f0982b5304e1ee8d3b90a210bc1ffb5314d980eb6962f1a9715d",
    "grafana-sidecar":
      "quay.io/kiwigrid/k8s-sidecar:2.7.3@sha256:694950d736c8b532eba4006527ccbdac98fefc9f30b3346ba2de50b6cad91c94",
    grafana:
      "docker.io/grafana/grafana:13.0.1-security-01@sha256:2d1f9ae67c1778d33e291d4c3c759cd8b650e67491f02533499eb950e075eeb5",
    "kube-state-metrics":
      "registry.k8s.io/kube-state-metrics/kube-state-metrics:v2.19.0@sha256:6b2f0b6f2f86ac5b1aa883a033a8dd55bb96c16d191ec973393bdaadaddac914",
    "prometheus-operator":
      "quay.io/prometheus-operator/prometheus-operator:v0.91.0@sha256:9e53e13139218aca79ee000172de73355e9174ef2904585bfad9497fc71aae2d",
    "prometheus-reloader": "quay.io/prometheus-operator/prometheus-config-reloader:v0.91.0",
    alertmanager:
      "quay.io/prometheus/alertmanager:v0.32.1@sha256:51a825c2a40acc3e338fdd00d622e01ec090f72be2b3ea46be0839cd47a4d286",
    prometheus:
      "quay.io/prometheus/prometheus:v3.12.0-distroless@sha256:f39df5334dee301b885f77e0ff1159f5d8a43bf9db518f885544594799a1e3c2",
    loki: "docker.io/grafana/loki:3.6.7@sha256:3c8fd3570dd9219951a60d3f919c7f31923d10baee578b77bc26c4a0b32d092d",
    "loki-sidecar":
      "docker.io/kiwigrid/k8s-sidecar:2.5.0@sha256:a6b3f707f883108376514489a94d6629109a327b2978e1d826cd104c4ca436df",
    "otel-collector": "ghcr.io/open-telemetry/opentelemetry-collector-releases/opentelemetry-collector-k8s:0.165.0",
    mailpit:
      "docker.io/axllent/mailpit:v1.30.1@sha256:3bd7c2f2696deb35a4780d152b404dceec99cb041b942c0877b3b22384714f85",
    seaweedfs: "docker.io/chrislusf/seaweedfs:4.31",
  },
  sources: [
    chart(
      "kube-prometheus-stack",
      "86.1.0",
      `${GITHUB}/prometheus-community/helm-charts/releases/download/kube-prometheus-stack-%`,
    ),
    chart("loki", "7.0.0", `${GITHUB}/grafana/helm-charts/releases/download/helm-loki-%`),
  ],
  tasks: [setGrafanaPassword],
  passwords: () => ({ ...GRAFANA_PASSWORD, "seaweedfs-secret-key": { opens: "every bucket of SeaweedFS" } }),
  maxReplicas: { mailpit: 2 },
  prometheus: ["-n", namespace, "statefulset/prometheus-kube-prometheus-stack-prometheus", "-c", "prometheus"],
  // prettier-ignore
  endpoints: (): EndpointSpec[] => [
    { id: "s3-datalake-light", title: "S3 (SeaweedFS)", purpose: "Object storage", rank: 6, backend: "local-path",
      namespace: "s3", service: "seaweedfs", port: 8333, protocol: "http", auth: { kind: "bucket-keys" } },
    GRAFANA_UI,
    { id: "mailpit-ui", title: "Mailpit", purpose: "The inbox that alerts go to", layer: "monitoring", rank: 9,
      icon: "mail", part: "mailpit",
      namespace: "mail", service: "mailpit", port: 80, protocol: "http", target: { selector: { app: "mailpit" },
      containerPort: 8025, hostPort: 8025 } },
    { id: "mailpit-smtp", title: "Mailpit SMTP", purpose: "Takes mail from Alertmanager and the nodes",
      layer: "monitoring", rank: 10, namespace: "mail", service: "mailpit", port: 1025, protocol: "tcp",
      target: { selector: { app: "mailpit" }, containerPort: 1025, hostPort: 1025, smtp: true }, part: "mailpit" },
    { id: "prometheus-api", title: "Prometheus", purpose: "Metrics and their queries", layer: "monitoring", rank: 11,
      namespace: "monitoring", service: "kube-prometheus-stack-prometheus", port: 9090, protocol: "http",
      part: "prometheus" },
    { id: "alertmanager-api", title: "Alertmanager", purpose: "Groups and routes alerts", layer: "monitoring",
      rank: 12, namespace: "monitoring", service: "kube-prometheus-stack-alertmanager", port: 9093, protocol: "http",
      part: "alertmanager" },
    { id: "loki-api", title: "Loki", purpose: "Logs and their queries", layer: "monitoring", rank: 13,
      namespace: "monitoring", service: "loki", port: 3100, protocol: "http", part: "loki" },
  ],
  flows: (topology) => [
    within(namespace),
    toApiServer(namespace),
    ...onlyWith(
      topology,
      "prometheus",
      flow("prometheus-webhook", "anywhere", pods(namespace, { app: OPERATOR.name }), 10250),
    ),
    toS3(topology, namespace),
    // Its targets include the kubelets and the control plane, on the nodes' own addresses.
    ...onlyWith(topology, "prometheus", flow("scrape", [named(namespace, "prometheus")], "anywhere")),
    flow("smtp", "anywhere", pods("mail"), 1025),
    ...onlyWith(topology, "alertmanager", ...alertFlows(topology)),
  ],
  plan: (topology) =>
    mergeBricks(
      {
        perimeter: { namespaces: [namespace] },
        // The node exporter and the log shipper read the hosts.
        steps: [{ kind: "objects", objects: closedNamespace(topology, namespace, "privileged") }],
      },
      seaweedfs(topology),
      partOf(topology, "mailpit", mailpit),
      partOf(topology, "prometheus", prometheusStack),
      partOf(topology, "loki", logs),
      { steps: growth(topology, ...Object.values(SIZES), LOKI_SIZE, SEAWEEDFS_SIZE) },
    ),
};
