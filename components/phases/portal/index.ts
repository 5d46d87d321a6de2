import { toApiServer } from "../../bricks/flows";
import { portalFiles, type PortalFiles } from "./bundle";
import { SETTINGS_FILE, type PortalSettings } from "../../../artifacts/portal/settings";
import { CONTRACT_VERSION, endpointOf, endpointsOf, endpointSpecs } from "../../../model/contract";
import { FINDINGS } from "../../../model/contract/findings";
import { image } from "../../../model/upstream/images";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import type { Topology } from "../../../model/topology/types";
import { exposureOf, type Exposure } from "../../bricks/exposure";
import { CLUSTER_RBAC, grant, manifest, serviceOf } from "../../bricks/manifests";
import { closedNamespace } from "../../bricks/network-policy";
import { deploymentOf, restartOn, rolledOut, leaningTo } from "../../bricks/workload";

const PORTAL = { namespace: "portal", name: "portal" };
const PORT = 8080;
const CONTROL_PLANE = "node-role.kubernetes.io/control-plane";

// The page matters most when a worker is down: it lives beside the API server, and leaves a lost node early.
const PLACEMENT = leaningTo({ matchExpressions: [{ key: CONTROL_PLANE, operator: "Exists" }] }, 20);

function filesOf(topology: Topology): PortalFiles {
  const settings: PortalSettings = {
    stack: topology.stack,
    kind: topology.kind,
    contractVersion: CONTRACT_VERSION,
    accessHost: topology.portalAccessHost,
    endpoints: endpointsOf(topology),
    isWatched: topology.alerts && true,
    icons: Object.fromEntries(endpointSpecs(topology).map(({ id, icon }) => [id, icon])),
  };
  return { ...portalFiles(), [SETTINGS_FILE]: JSON.stringify(settings) };
}

function deployment(topology: Topology, files: PortalFiles, { hostPort, podLabels }: Exposure): KubeObject {
  return deploymentOf({
    ...PORTAL,
    image: image(topology, "node"),
    uid: 10001,
    command: ["node", "/app/server.js"],
    env: { PORT: String(PORT) },
    ports: { http: PORT },
    hostPorts: { http: hostPort },
    mounts: { app: { path: "/app", from: { configMap: { name: PORTAL.name } } } },
    probe: { httpGet: { path: "/healthz", port: "http" } },
    resources: { cpu: "25m", memory: "64Mi", memoryLimit: "192Mi" },
    replicas: topology.replicas.portal,
    serviceAccount: PORTAL.name,
    podLabels,
    podAnnotations: restartOn(JSON.stringify(files)),
    pod: PLACEMENT,
  });
}

export const phase: PhaseDefinition = {
  name: "portal",
  level: "Run",
  maxReplicas: { portal: 3 },
  // prettier-ignore
  endpoints: () => [
    { id: "portal-ui", title: "Portal", purpose: "Every endpoint and its state", rank: 1, namespace: "portal",
      icon: "tiles",
      service: "portal", port: 80, protocol: "http", target: { selector: { app: "portal" }, containerPort: 8080,
      hostPort: 8080, probePath: "/readyz", readOnly: true } },
  ],
  flows: () => [toApiServer(PORTAL.namespace)],
  plan(topology) {
    const exposure = exposureOf(topology, "portal-ui");
    const files = filesOf(topology);
    const groundwork = [
      ...closedNamespace(topology, PORTAL.namespace, exposure.podSecurity),
      manifest("ServiceAccount", PORTAL, {}),
      ...grant(PORTAL, { name: "portal-read" }, [
        { apiGroups: [""], resources: ["services", "nodes"], verbs: ["get", "list"] },
        { apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: ["get", "list"] },
        ...(topology.alerts
          ? [{ apiGroups: [""], resources: ["configmaps"], resourceNames: [FINDINGS.name], verbs: ["get"] }]
          : []),
      ]),
      manifest("ConfigMap", PORTAL, { data: files }),
      serviceOf(PORTAL, PORTAL.name, { http: endpointOf(topology, "portal-ui").port }),
      ...exposure.objects,
    ];
    return {
      perimeter: {
        namespaces: [PORTAL.namespace],
        labelled: CLUSTER_RBAC,
      },
      steps: [
        { kind: "objects", objects: groundwork },
        // A pod reads its files once, so it must not start before they are the new ones.
        { kind: "objects", objects: [deployment(topology, files, exposure)] },
      ],
      gate: { checks: [rolledOut(PORTAL), ...exposure.checks], timeoutSeconds: 300 },
    };
  },
};
