import { image } from "../../../model/upstream/images";
import type { SourceUse, Step } from "../../../model/phase";
import type { Check } from "../../../model/phase/checks";
import { has, onlyWith } from "../../../model/phase/parts";
import { allPhases } from "../../../model/phase/registry";
import { bytesIn, sizeOf, type Sizing } from "../../../model/phase/sizes";
import { retentionOf, storageClassOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { CLUSTER_RBAC, customResource, labelledIn, WEBHOOKS } from "../../bricks/manifests";
import { mergeBricks, partOf, type Brick } from "../../bricks/merge";
import { MONITORING_API, MONITORING_NAMESPACE as namespace } from "../../bricks/monitors";
import { resourcesOf } from "../../bricks/sizes";
import { only, without } from "../../bricks/upstream";
import { awaitAdmission, waitFor } from "../../bricks/waits";
import { rolledOut } from "../../bricks/workload";
import { alertmanagerConfig, receiverFiles, receiverSpec } from "./alertmanager";
import { aroundGrafana, grafanaValues } from "./grafana";
import { RELEASE, SIZES } from "./sizes";

const RULE = "PrometheusRule";

export const OPERATOR = { namespace, name: `${RELEASE}-operator` };

function storage(topology: Topology, sizing: Sizing): object {
  const spec = { storageClassName: storageClassOf(topology), accessModes: ["ReadWriteOnce"] };
  const requests = { storage: sizeOf(topology, sizing).storage };
  return { volumeClaimTemplate: { spec: { ...spec, resources: { requests } } } };
}

function valuesOf(topology: Topology): SourceUse["values"] {
  const { time, gigabytesOfTen } = retentionOf(topology).prometheus;
  const gigabytes = (gigabytesOfTen * bytesIn(sizeOf(topology, SIZES.prometheus).storage)) / bytesIn("10Gi");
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
        retentionSize: `${Number(gigabytes.toFixed(2))}GB`,
        resources: resourcesOf(topology, SIZES.prometheus),
        storageSpec: storage(topology, SIZES.prometheus),
        ...Object.fromEntries(everyMonitorAndRule),
      },
    },
    alertmanager: {
      enabled: has(topology, "alertmanager"),
      config: alertmanagerConfig(topology),
      alertmanagerSpec: {
        storage: storage(topology, SIZES.alertmanager),
        resources: resourcesOf(topology, SIZES.alertmanager),
        ...receiverSpec(topology),
      },
    },
    // A bench's clock is that of the machine that it runs on, and jumps when that sleeps.
    ...(topology.kind === "bench" && { defaultRules: { disabled: { NodeClockNotSynchronising: true } } }),
    kubeStateMetrics: { enabled: has(topology, "kube-state-metrics") },
    nodeExporter: { enabled: has(topology, "node-exporter") },
    // It is on the host's network, and a server may have a public interface.
    "prometheus-node-exporter": { service: { listenOnAllInterfaces: false } },
    grafana: grafanaValues(topology),
  };
}

const trialRule = customResource(
  MONITORING_API,
  RULE,
  { namespace, name: "admission-trial" },
  { groups: [{ name: "trial", rules: [{ record: "trial", expr: "vector(1)" }] }] },
);

function monitorsOfPhases(topology: Topology): Step[] {
  return allPhases().flatMap(({ monitors }) => monitors?.(topology) ?? []);
}

/** Prometheus, Alertmanager and Grafana. Rules come last, since the operator's webhook must accept each. */
export function prometheusStack(topology: Topology): Brick {
  const chart = { kind: "source", source: RELEASE, namespace, values: valuesOf(topology) } as const;
  const servers = ["prometheus", ...onlyWith(topology, "alertmanager", "alertmanager")];
  const running = (name: string, resource?: string): Check => rolledOut({ namespace, name }, resource);
  return mergeBricks(partOf(topology, "grafana", aroundGrafana), partOf(topology, "alertmanager", receiverFiles), {
    perimeter: {
      crdGroups: ["monitoring.coreos.com"],
      labelled: [...CLUSTER_RBAC, ...WEBHOOKS, ...labelledIn("kube-system", "service")],
    },
    steps: [
      { ...chart, adjust: without(RULE) },
      waitFor("prometheus-operator", [rolledOut(OPERATOR)]),
      awaitAdmission("prometheus-admits", trialRule),
      { ...chart, adjust: only(RULE) },
      ...monitorsOfPhases(topology),
    ],
    gate: {
      checks: [
        rolledOut(OPERATOR),
        ...onlyWith(topology, "kube-state-metrics", running(`${RELEASE}-kube-state-metrics`)),
        ...onlyWith(topology, "node-exporter", running(`${RELEASE}-prometheus-node-exporter`, "daemonset.apps")),
        ...servers.map((kind) => running(`${kind}-${RELEASE}-${kind}`, "statefulset.apps")),
      ],
      timeoutSeconds: 600,
    },
    extraImages: ["prometheus-reloader", ...servers].map((id) => image(topology, id)),
  });
}
