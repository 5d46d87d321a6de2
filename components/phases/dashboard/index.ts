import type { PhaseDefinition } from "../../../model/phase";
import { generatedSecret } from "../../../model/phase/placeholders";
import { chart, GITHUB } from "../../../model/upstream/sources";
import { exposureOf } from "../../bricks/exposure";
import { flow, named, toApiServer, within } from "../../bricks/flows";
import { bindingOf, CLUSTER_RBAC, manifest, secretOf } from "../../bricks/manifests";
import { closedNamespace } from "../../bricks/network-policy";
import { inTurn, without } from "../../bricks/upstream";
import { resources, rolledOut } from "../../bricks/workload";

const namespace = "kubernetes-dashboard";
const admin = { namespace, name: "admin-user" };
const csrf = { namespace, name: `${namespace}-csrf` };

/** The dashboard wants 256 bytes in base64, which is 342 characters and their padding. */
const CSRF_KEY = `${generatedSecret("dashboard-csrf-key").repeat(10)}${"A".repeat(22)}==`;

const sized = { containers: { resources: resources("50m", "200Mi", "400Mi") } };
// Without a key, the chart draws one at each render. This one is never used: its Secret is dropped for ours.
const values = { app: { security: { csrfKey: "unused" } }, api: sized, web: sized, metricsScraper: sized };
// Kong's CRDs serve its ingress controller, which is off.
const adjust = inTurn(without("CustomResourceDefinition"), (objects) =>
  objects.filter(({ metadata }) => metadata.name !== csrf.name),
);

export const phase: PhaseDefinition = {
  name: "dashboard",
  level: "API",
  tokenless: namespace,
  // The project was archived, and its Helm repository is gone.
  sources: [
    chart(
      "kubernetes-dashboard",
      "7.10.0",
      `${GITHUB}/kubernetes-retired/dashboard/releases/download/kubernetes-dashboard-%`,
    ),
  ],
  // prettier-ignore
  endpoints: () => [
    { id: "k8s-dashboard-ui", title: "Kubernetes Dashboard", purpose: "Workloads, logs and events", rank: 2,
      namespace: "kubernetes-dashboard", service: "kubernetes-dashboard-kong-proxy", port: 443, protocol: "https",
      auth: { kind: "token", serviceAccount: "admin-user" }, target: { containerPort: 8443,
      selector: { "app.kubernetes.io/name": "kong", "app.kubernetes.io/component": "app", "app.kubernetes.io/instance": "kubernetes-dashboard" },
      nodePortService: { name: "kubernetes-dashboard-nodeport" } } },
  ],
  flows: () => [
    within(namespace),
    toApiServer(namespace),
    // The dashboard asks it through the API server's proxy.
    flow("metrics-scraper", "anywhere", named(namespace, `${namespace}-metrics-scraper`), 8000),
  ],
  plan(topology) {
    const ui = exposureOf(topology, "k8s-dashboard-ui");
    const objects = [
      ...closedNamespace(topology, namespace),
      secretOf(csrf, { "private.key": CSRF_KEY }),
      // It has no token at rest. Users ask for a short-lived one.
      manifest("ServiceAccount", admin, { automountServiceAccountToken: false }),
      bindingOf({ name: `${namespace}-${admin.name}` }, { kind: "ClusterRole", name: "cluster-admin" }, admin),
      ...ui.objects,
    ];
    const running = ["api", "auth", "web", "kong"].map((part) =>
      rolledOut({ namespace, name: `${namespace}-${part}` }),
    );
    return {
      perimeter: { namespaces: [namespace], labelled: CLUSTER_RBAC },
      steps: [
        { kind: "objects", objects },
        { kind: "source", source: "kubernetes-dashboard", namespace, values, adjust },
      ],
      gate: { checks: [...running, ...ui.checks], timeoutSeconds: 300 },
    };
  },
};
