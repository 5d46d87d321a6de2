// Well-known charts, each with values that it mounts with and one value to change.
import fs from "node:fs";
import path from "node:path";
import { sourceFolder } from "../../adapters/upstream/sources/cache";
import { ADDON_ARCHIVE, addonSource } from "../../model/upstream/sources";

const VELERO = {
  snapshotsEnabled: false,
  credentials: { secretContents: { cloud: "[default]\n" } },
  configuration: { backupStorageLocation: [{ name: "default", provider: "aws", bucket: "example" }] },
};

const CHARTS: [name: string, version: string, repository: string, values: object, change: object][] = [
  ["ingress-nginx", "4.15.1", "https://kubernetes.github.io/ingress-nginx", {}, { controller: { replicaCount: 2 } }],
  // A default class would be given to the Ingresses that happen to come after it.
  [
    "traefik",
    "41.3.0",
    "https://traefik.github.io/charts",
    { ingressClass: { isDefaultClass: false } },
    { deployment: { replicas: 2 } },
  ],
  ["jupyterhub", "4.4.0", "https://hub.jupyter.org/helm-chart", {}, { singleuser: { image: { tag: "next" } } }],
  ["metallb", "0.16.1", "https://metallb.github.io/metallb", {}, { controller: { logLevel: "debug" } }],
  ["velero", "12.1.0", "https://vmware-tanzu.github.io/helm-charts", VELERO, { deployNodeAgent: true }],
  [
    "podinfo",
    "6.14.1",
    "https://stefanprodan.github.io/podinfo",
    { hooks: { postUpgrade: { job: { enabled: true } } } },
    { replicaCount: 2 },
  ],
  ["harbor", "1.19.1", "https://helm.goharbor.io", {}, { logLevel: "debug" }],
  ["sealed-secrets", "2.18.5", "https://bitnami-labs.github.io/sealed-secrets", {}, { keyrenewperiod: "24h" }],
  ["grafana", "12.11.1", "https://grafana-community.github.io/helm-charts", {}, { env: { GF_LOG_LEVEL: "debug" } }],
  ["minio", "5.4.0", "https://charts.min.io", { mode: "standalone" }, { buckets: [{ name: "raw" }] }],
];

export const POPULAR_CHARTS = CHARTS.map(([name, version, repository, values, change]) => {
  const chart = { repository, name, version };
  const archive = path.join(sourceFolder(addonSource(chart)), ADDON_ARCHIVE);
  return { name, chart, archive, isCached: fs.existsSync(archive), values, changed: { ...values, ...change } };
});
