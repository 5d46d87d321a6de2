import { z } from "zod";
import { clusterOf } from "../../../adapters/kube/credentials";
import { passwordIn } from "../../../model/contract";
import type { EndpointSpec } from "../../../model/phase/endpoint";
import { has, onlyWith } from "../../../model/phase/parts";
import { generatedSecret } from "../../../model/phase/placeholders";
import { sizeOf } from "../../../model/phase/sizes";
import { storageClassOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { exposureOf } from "../../bricks/exposure";
import { manifest, secretOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { MONITORING_NAMESPACE as namespace } from "../../bricks/monitors";
import { resourcesOf } from "../../bricks/sizes";
import { rolledOut } from "../../bricks/workload";
import { defineTask } from "../../runner/task";
import { LOKI_URL } from "./loki";
import { RELEASE, SIZES } from "./sizes";

const grafana = { namespace, name: `${RELEASE}-grafana` };
const password = generatedSecret("grafana-admin-password");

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
  part: "grafana",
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

export function grafanaValues(topology: Topology): object {
  if (!has(topology, "grafana")) return { enabled: false };
  const size = sizeOf(topology, SIZES.grafana).storage;
  const logs = { name: "Loki", uid: "loki", type: "loki", access: "proxy", url: LOKI_URL };
  return {
    admin: { existingSecret: grafana.name },
    "grafana.ini": { security: { cookie_secure: false } },
    persistence: { enabled: true, storageClassName: storageClassOf(topology), size },
    resources: resourcesOf(topology, SIZES.grafana),
    // A new pod can't attach the claim while the old one holds it.
    deploymentStrategy: { type: "Recreate" },
    // fsGroup does its work, and it fails on every restart once Grafana has made its private folders.
    initChownData: { enabled: false },
    rbac: { useExistingClusterRole: dashboardReader.metadata.name },
    sidecar: { dashboards: { resource: "configmap" }, datasources: { resource: "configmap" } },
    additionalDataSources: onlyWith(topology, "loki", logs),
  };
}

/** What Grafana needs besides the chart, which comes after. */
export function aroundGrafana(topology: Topology): Brick {
  const ui = exposureOf(topology, GRAFANA_UI.id);
  const admin = secretOf(grafana, { "admin-user": "admin", "admin-password": password });
  return {
    steps: [{ kind: "objects", objects: [admin, dashboardReader, ...ui.objects] }],
    gate: { checks: [rolledOut(grafana), ...ui.checks], timeoutSeconds: 600 },
  };
}

/** Grafana reads its Secret only when it creates its database. */
export const setGrafanaPassword = defineTask(
  "set-grafana-password",
  z.object({ password: z.string() }),
  async ({ stack, input }) => {
    const [kubectl, target] = [await clusterOf(stack), ["-n", namespace, `deployment/${grafana.name}`]];
    await kubectl.run(["rollout", "status", ...target], { timeoutSeconds: 600 });
    const reset = [
      "grafana",
      "cli",
      "--config=/etc/grafana/grafana.ini",
      "admin",
      "reset-admin-password",
      "--password-from-stdin",
    ];
    await kubectl.run(["exec", "-i", ...target, "-c", "grafana", "--", ...reset], {
      input: `${input.password}\n`,
      timeoutSeconds: 120,
    });
  },
);

export const GRAFANA_PASSWORD = {
  "grafana-admin-password": { opens: "Grafana, as its admin", apply: setGrafanaPassword.call({ password }) },
};
