import { image } from "../../../model/upstream/images";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { SourceUse } from "../../../model/phase";
import { generatedSecret } from "../../../model/phase/placeholders";
import { CEPH_NAMESPACE, retentionOf, storageClassOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { exposureOf } from "../../bricks/exposure";
import { CLUSTER_RBAC, labelledIn, WEBHOOKS } from "../../bricks/labelled";
import { LOKI_URL, MONITORING_NAMESPACE as namespace } from "./loki";
import { SMTP_HOST } from "./mailpit";
import { customResource, manifest, secretOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { without } from "../../bricks/upstream";
import { awaitAdmission, waitFor } from "../../bricks/waits";
import { resources, rolledOut } from "../../bricks/workload";
import { passwordIn } from "../../../model/contract";
import type { EndpointSpec } from "../../../model/phase/endpoint";

const RELEASE = "kube-prometheus-stack";
const API = "monitoring.coreos.com/v1";
const RULE = "PrometheusRule";
const grafana = { namespace, name: `${RELEASE}-grafana` };
const operator = rolledOut({ namespace, name: `${RELEASE}-operator` });

export const GRAFANA_UI: EndpointSpec = {
  id: "grafana-ui",
  title: "Grafana",
  purpose: "Dashboards, metrics and logs",
  layer: "monitoring",
  rank: 8,
  namespace,
  service: grafana.name,
  port: 80,
  protocol: "http",
  icon: "chart",
  auth: passwordIn("admin", grafana.name, "admin-password"),
  target: {
    containerPort: 3000,
    probePath: "/api/health",
    selector: { "app.kubernetes.io/name": "grafana", "app.kubernetes.io/instance": RELEASE },
  },
};

/** The chart's own role would let Grafana read every Secret of the cluster. */
const dashboardReader = manifest(
  "ClusterRole",
  { name: `${grafana.name}-dashboards` },
  { rules: [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list", "watch"] }] },
);

function storage(topology: Topology, size: string): object {
  const spec = { storageClassName: storageClassOf(topology), accessModes: ["ReadWriteOnce"] };
  return { volumeClaimTemplate: { spec: { ...spec, resources: { requests: { storage: size } } } } };
}

const ALERTS_BY_MAIL = {
  global: { smtp_smarthost: SMTP_HOST, smtp_from: "alertmanager@cluster.local", smtp_require_tls: false },
  route: {
    group_by: ["alertname", "namespace"],
    receiver: "mail",
    // These two always fire, and are not meant for people.
    routes: [{ receiver: "null", matchers: ['alertname =~ "Watchdog|InfoInhibitor"'] }],
  },
  receivers: [{ name: "null" }, { name: "mail", email_configs: [{ to: "admin@cluster.local", send_resolved: true }] }],
};

function valuesOf(topology: Topology): SourceUse["values"] {
  const { time, size } = retentionOf(topology).prometheus;
  const everyMonitorAndRule = ["serviceMonitor", "podMonitor", "rule", "probe"].map((kind) => [
    `${kind}SelectorNilUsesHelmValues`,
    false,
  ]);
  return {
    prometheusOperator: {
      admissionWebhooks: { certManager: { enabled: true }, patch: { enabled: false } },
      // The operator makes this Service itself. In kube-system it would outlive a rollback.
      kubeletService: { namespace },
    },
    kubelet: { namespace },
    // Cilium replaces it, and elsewhere it serves its metrics on loopback only.
    kubeProxy: { enabled: false },
    prometheus: {
      prometheusSpec: {
        retention: time,
        retentionSize: size,
        resources: resources("100m", "512Mi", "1Gi"),
        storageSpec: storage(topology, "10Gi"),
        ...Object.fromEntries(everyMonitorAndRule),
      },
    },
    alertmanager: { config: ALERTS_BY_MAIL, alertmanagerSpec: { storage: storage(topology, "1Gi") } },
    grafana: {
      admin: { existingSecret: grafana.name },
      "grafana.ini": { security: { cookie_secure: false } },
      persistence: { enabled: true, storageClassName: storageClassOf(topology), size: "2Gi" },
      // A new pod can't attach the claim while the old one holds it.
      deploymentStrategy: { type: "Recreate" },
      // fsGroup does its work, and it fails on every restart once Grafana has made its private folders.
      initChownData: { enabled: false },
      rbac: { useExistingClusterRole: dashboardReader.metadata.name },
      sidecar: { dashboards: { resource: "configmap" }, datasources: { resource: "configmap" } },
      additionalDataSources: [{ name: "Loki", uid: "loki", type: "loki", access: "proxy", url: LOKI_URL }],
    },
  };
}

const trialRule = customResource(
  API,
  RULE,
  { namespace, name: "admission-trial" },
  {
    groups: [{ name: "trial", rules: [{ record: "trial", expr: "vector(1)" }] }],
  },
);

function cephMonitors({ storage: { backend } }: Topology): KubeObject[] {
  const spec = {
    namespaceSelector: { matchNames: [CEPH_NAMESPACE] },
    selector: { matchLabels: { app: "rook-ceph-mgr", rook_cluster: CEPH_NAMESPACE } },
    endpoints: [{ port: "http-metrics", honorLabels: true }],
  };
  return backend === "ceph" ? [customResource(API, "ServiceMonitor", { namespace, name: "rook-ceph-mgr" }, spec)] : [];
}

/** Prometheus, Alertmanager and Grafana. Rules come last, since the operator's webhook must accept each. */
export function prometheusStack(topology: Topology): Brick {
  const ui = exposureOf(topology, GRAFANA_UI.id);
  const chart = { kind: "source", source: RELEASE, namespace, values: valuesOf(topology) } as const;
  const admin = secretOf(grafana, {
    "admin-user": "admin",
    "admin-password": generatedSecret("grafana-admin-password"),
  });
  return {
    perimeter: {
      crdGroups: ["monitoring.coreos.com"],
      labelled: [...CLUSTER_RBAC, ...WEBHOOKS, ...labelledIn("kube-system", "service")],
    },
    steps: [
      { kind: "objects", objects: [admin, dashboardReader, ...ui.objects] },
      { ...chart, adjust: without(RULE) },
      waitFor("prometheus-operator", [operator]),
      awaitAdmission("prometheus-admits", trialRule),
      { ...chart, adjust: (objects) => [...objects.filter(({ kind }) => kind === RULE), ...cephMonitors(topology)] },
    ],
    gate: {
      checks: [
        operator,
        rolledOut(grafana),
        rolledOut({ namespace, name: `${RELEASE}-kube-state-metrics` }),
        rolledOut({ namespace, name: `${RELEASE}-prometheus-node-exporter` }, "daemonset.apps"),
        ...["prometheus", "alertmanager"].map((kind) =>
          rolledOut({ namespace, name: `${kind}-${RELEASE}-${kind}` }, "statefulset.apps"),
        ),
        ...ui.checks,
      ],
      timeoutSeconds: 600,
    },
    extraImages: [image(topology, "prometheus-reloader")],
  };
}
