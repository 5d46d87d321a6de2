import { deployed } from "../../../model/phase/upgrades";
import type { PhaseDefinition } from "../../../model/phase";
import { chart } from "../../../model/upstream/sources";
import { flow, named, scraped, toApiServer } from "../../bricks/flows";
import { CLUSTER_RBAC, customResource, WEBHOOKS } from "../../bricks/manifests";
import { closedNamespace } from "../../bricks/network-policy";
import { awaitAdmission, hasCondition, waitFor } from "../../bricks/waits";
import { podMonitor } from "../../bricks/monitors";
import { resources, rolledOut } from "../../bricks/workload";

const API = "cert-manager.io/v1";
const namespace = "cert-manager";
const ROOT_SECRET = "root-ca-secret";
const controller = named(namespace, "cert-manager");

const running = ["cert-manager", "cert-manager-cainjector", "cert-manager-webhook"].map((name) =>
  rolledOut({ namespace, name }),
);

const selfSigned = customResource(API, "ClusterIssuer", { name: "selfsigned-bootstrap" }, { selfSigned: {} });

const root = customResource(
  API,
  "Certificate",
  { namespace, name: "root-ca" },
  {
    isCA: true,
    commonName: "internal-root-ca",
    secretName: ROOT_SECRET,
    duration: "87600h",
    renewBefore: "8760h",
    // A new key at renewal would void all that the old one signed.
    privateKey: { algorithm: "ECDSA", size: 256, rotationPolicy: "Never" },
    issuerRef: { group: "cert-manager.io", kind: selfSigned.kind, name: selfSigned.metadata.name },
  },
);

const authority = customResource(API, "ClusterIssuer", { name: "internal-ca" }, { ca: { secretName: ROOT_SECRET } });

const values = {
  crds: { enabled: true },
  // Its Leases then go with the namespace.
  global: { leaderElection: { namespace } },
  startupapicheck: { enabled: false },
  resources: resources("10m", "64Mi", "256Mi"),
  webhook: { resources: resources("10m", "32Mi", "128Mi") },
  // It caches every Secret and CRD of the cluster.
  cainjector: { resources: resources("10m", "64Mi", "512Mi") },
};

export const phase: PhaseDefinition = {
  name: "cert-manager",
  level: "Run",
  images: {
    "cert-manager-cainjector":
      "quay.io/jetstack/cert-manager-cainjector:v1.20.2@sha256:6f5a644135887b2aa7d5cc145072fa56421560e3586ff1f184358022d490f4e1",
    "cert-manager-controller":
      "quay.io/jetstack/cert-manager-controller:v1.20.2@sha256:fe0623d7d04a382c888f03343a3a2da716e0d96ad3d5d790c0ebcbcb2a4329a5",
    "cert-manager-webhook":
      "quay.io/jetstack/cert-manager-webhook:v1.20.2@sha256:baf651128b9f05c426cbd5e60e2036bf382c99ca270f49d0757d6f7d2452f4e5",
  },
  sources: [chart("cert-manager", "v1.20.2", "https://charts.jetstack.io/charts")],
  flows: () => [
    toApiServer(namespace),
    flow("cert-manager-webhook", "anywhere", named(namespace, "webhook"), 10250),
    scraped(namespace, controller, 9402),
  ],
  monitors: () => [{ kind: "objects", objects: [podMonitor(namespace, controller, "http-metrics")] }],
  operators: { "cert-manager.io": { namespace, name: "cert-manager" } },
  upgrades: () => ({
    programs: [
      deployed(
        "cert-manager",
        { namespace, name: "cert-manager" },
        "cert-manager-controller",
        "its three pods restart",
      ),
    ],
    healthy: running,
  }),
  plan: (topology) => ({
    perimeter: {
      namespaces: [namespace],
      crdGroups: ["cert-manager.io", "acme.cert-manager.io"],
      labelled: [...CLUSTER_RBAC, ...WEBHOOKS],
    },
    steps: [
      { kind: "objects", objects: closedNamespace(topology, namespace) },
      { kind: "source", source: "cert-manager", namespace, values },
      waitFor("cert-manager-running", running),
      awaitAdmission("cert-manager-admits", selfSigned),
      { kind: "objects", objects: [selfSigned, root, authority] },
    ],
    gate: { checks: [...running, hasCondition(root, "Ready"), hasCondition(authority, "Ready")], timeoutSeconds: 300 },
  }),
};
