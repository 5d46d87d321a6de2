// Upstream's files can't be in the project, so these stand in for them: the real CRDs, and a bare workload under each
// name that a phase waits for. `nestor artifact check-sources` holds those names against the real files.
import fs from "node:fs";
import path from "node:path";
import { allSources } from "../../model/upstream/sources";
import { chartArchive } from "./charts";
import { rookCrds, sharedCrds } from "./crds";

const object = (apiVersion: string, kind: string, name: string, body: object = {}) => ({
  apiVersion,
  kind,
  metadata: { name },
  ...body,
});

export function workload(name: string, kind = "Deployment", labels: Record<string, string> = { app: name }) {
  const template = { metadata: { labels }, spec: { containers: [{ name, image: "stand-in" }] } };
  return object("apps/v1", kind, name, { spec: { selector: { matchLabels: labels }, template } });
}

const deployments = (...names: string[]) => names.map((name) => workload(name));

/** The shared bundles have no snapshot CRDs, so these two validate nothing. */
function snapshotCrds() {
  const group = "snapshot.storage.k8s.io";
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }];
  return [
    ["VolumeSnapshot", "volumesnapshots", "Namespaced"],
    ["VolumeSnapshotClass", "volumesnapshotclasses", "Cluster"],
  ].map(([kind, plural, scope]) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved, a test's" } },
    spec: { group, scope, names: { kind, plural }, versions },
  }));
}

/** Only those of the kinds that the phases create: each costs the API server and the engine most of a second. */
function crds(bundle: string, ...kinds: string[]) {
  return sharedCrds(bundle).filter(({ spec }) => kinds.includes(spec.names.kind));
}

const STACK = "kube-prometheus-stack";

const CONTENTS: Record<string, () => object[]> = {
  rook: () => [
    ...rookCrds("CephCluster", "CephBlockPool", "CephFilesystem", "CephObjectStore", "ObjectBucketClaim"),
    object("v1", "ConfigMap", "rook-ceph-operator-config"),
    ...deployments("rook-ceph-operator", "rook-ceph-tools"),
  ],
  "external-snapshotter": () => [...snapshotCrds(), workload("snapshot-controller")],
  "cert-manager": () => [
    ...crds("cert-manager", "Certificate", "ClusterIssuer"),
    ...deployments("cert-manager", "cert-manager-cainjector", "cert-manager-webhook"),
  ],
  [STACK]: () => [
    ...crds("prometheus-operator", "PrometheusRule", "ServiceMonitor", "PodMonitor"),
    ...deployments(`${STACK}-operator`, `${STACK}-grafana`, `${STACK}-kube-state-metrics`),
    workload(`${STACK}-prometheus-node-exporter`, "DaemonSet"),
    ...["prometheus", "alertmanager"].map((kind) => workload(`${kind}-${STACK}-${kind}`, "StatefulSet")),
  ],
  loki: () => [workload("loki", "StatefulSet")],
  "kubernetes-dashboard": () =>
    deployments(...["api", "auth", "web", "kong"].map((part) => `kubernetes-dashboard-${part}`)),
  "argo-cd": () => [
    ...crds("argo-cd", "Application", "AppProject"),
    object("v1", "ConfigMap", "argocd-cmd-params-cm"),
    object("v1", "Secret", "argocd-secret"),
    ...deployments("argocd-server", "argocd-repo-server"),
    { ...workload("redis"), metadata: { name: "argocd-redis" } },
    workload("argocd-application-controller", "StatefulSet"),
  ],
  "cloudnative-pg": () => [
    ...crds("cloudnative-pg", "Cluster", "Database", "ScheduledBackup"),
    workload("cnpg-controller-manager"),
  ],
  "barman-cloud": () => [...crds("barman-cloud", "ObjectStore"), workload("barman-cloud")],
  dagster: () => deployments("dagster-dagster-webserver", "dagster-daemon"),
  marquez: () => [
    ...deployments("marquez", "marquez-web"),
    object("v1", "Service", "marquez-web", { spec: { ports: [{ name: "http", port: 5000 }] } }),
  ],
};

/** All but the chart that `bootstrap` applies from a node. */
export const PLATFORM_SOURCES = allSources().filter(({ id }) => id !== "cilium");

/** Fills a cache as a first download would. */
export async function writeStandInSources(cacheHome: string) {
  for (const { id, version, kind, files } of PLATFORM_SOURCES) {
    const text = CONTENTS[id]!()
      .map((item) => JSON.stringify(item))
      .join("\n---\n");
    // Helm does not run the files of crds/ through its templates.
    const contents: Record<string, string | Buffer> = {
      "Chart.yaml": `{apiVersion: v2, name: ${id}, version: 1.0.0}`,
      "templates/ingress.yaml": text,
    };
    const [first = ""] = Object.keys(files);
    if (kind === "manifest") contents[first] = text;
    if (kind === "chart") contents[first] = await chartArchive(id, { "crds/all.yaml": text });
    for (const file of Object.keys(files)) {
      const target = path.join(cacheHome, "nestor", "sources", `${id}-${version}`, file);
      fs.mkdirSync(path.dirname(target), { recursive: true });
      fs.writeFileSync(target, contents[file] ?? "");
    }
  }
}
