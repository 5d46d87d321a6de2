import { NestorError } from "./errors";
import { CILIUM_VERSION } from "./images/cluster";

/** An upstream chart or manifest. None is copied into the project: each is fetched once into the cache. */
export interface Source {
  readonly id: string;
  readonly version: string;
  /** `chart` is one archive; `chart-files` is a chart that was never packaged, taken file by file. */
  readonly kind: "chart" | "chart-files" | "manifest";
  /** Where each file comes from, by its path in the cache. */
  readonly files: Readonly<Record<string, string>>;
  /** The SHA-256 of each file that the project has seen. Any other is held to the first one that a machine sees. */
  readonly sha256?: Readonly<Record<string, string>>;
  /** Its values schema points to others on the internet, so Helm could not apply it offline. */
  readonly remoteSchema?: boolean;
}

const GITHUB = "https://github.com";
const RAW = "https://raw.githubusercontent.com";

function under(base: string, paths: readonly string[]): Record<string, string> {
  return Object.fromEntries(paths.map((file) => [file, `${base}/${file}`]));
}

/** In `base` and `paths`, `%` stands for the version. */
function pin(kind: Source["kind"], id: string, version: string, base: string, paths: readonly string[]): Source {
  const fill = (text: string): string => text.replaceAll("%", version);
  return { id, version, kind, files: under(fill(base), paths.map(fill)) };
}

function chart(id: string, version: string, base: string): Source {
  return pin("chart", id, version, base, [`${id}-%.tgz`]);
}

const marquez = pin("chart-files", "marquez", "0.51.1", `${RAW}/MarquezProject/marquez/%/chart`, [
  "Chart.yaml",
  "values.yaml",
  "templates/_helpers.tpl",
  "templates/ingress.yaml",
  ...["configmap", "deployment", "secret", "service"].map((name) => `templates/marquez/${name}.yaml`),
  ...["deployment", "service"].map((name) => `templates/web/${name}.yaml`),
]);

export const SOURCES: readonly Source[] = [
  {
    ...chart("cilium", CILIUM_VERSION, "https://helm.cilium.io"),
    sha256: { "cilium-1.19.4.tgz": "c6a788e6bd74598a235f7987930860f554c2dd8048154d1aba8a532bcde90cd6" },
  },
  pin("manifest", "rook", "v1.19.6", `${RAW}/rook/rook/%/deploy/examples`, [
    "crds.yaml",
    "common.yaml",
    "operator.yaml",
    "toolbox.yaml",
  ]),
  // The release of the snapshot sidecar that this Rook runs.
  pin("manifest", "external-snapshotter", "v8.5.0", `${RAW}/kubernetes-csi/external-snapshotter/%`, [
    "client/config/crd/snapshot.storage.k8s.io_volumesnapshotclasses.yaml",
    "client/config/crd/snapshot.storage.k8s.io_volumesnapshotcontents.yaml",
    "client/config/crd/snapshot.storage.k8s.io_volumesnapshots.yaml",
    "deploy/kubernetes/snapshot-controller/rbac-snapshot-controller.yaml",
    "deploy/kubernetes/snapshot-controller/setup-snapshot-controller.yaml",
  ]),
  chart("cert-manager", "v1.20.2", "https://charts.jetstack.io/charts"),
  chart(
    "kube-prometheus-stack",
    "86.1.0",
    `${GITHUB}/prometheus-community/helm-charts/releases/download/kube-prometheus-stack-%`,
  ),
  chart("loki", "7.0.0", `${GITHUB}/grafana/helm-charts/releases/download/helm-loki-%`),
  chart("promtail", "6.17.1", `${GITHUB}/grafana/helm-charts/releases/download/promtail-%`),
  // The project was archived, and its Helm repository is gone.
  chart(
    "kubernetes-dashboard",
    "7.10.0",
    `${GITHUB}/kubernetes-retired/dashboard/releases/download/kubernetes-dashboard-%`,
  ),
  pin("manifest", "argo-cd", "v3.4.3", `${RAW}/argoproj/argo-cd/%/manifests`, ["install.yaml"]),
  pin("manifest", "cloudnative-pg", "1.29.1", `${RAW}/cloudnative-pg/cloudnative-pg/v%/releases`, ["cnpg-%.yaml"]),
  pin("manifest", "barman-cloud", "v0.12.0", `${RAW}/cloudnative-pg/plugin-barman-cloud/%`, ["manifest.yaml"]),
  { ...chart("dagster", "1.13.7", "https://dagster-io.github.io/helm"), remoteSchema: true },
  {
    ...marquez,
    files: { ...marquez.files, "charts/common-2.1.2.tgz": "https://charts.bitnami.com/bitnami/common-2.1.2.tgz" },
  },
];

/** The names that a topology's chart values may use. */
export const CHART_NAMES: readonly string[] = SOURCES.filter(({ kind }) => kind !== "manifest").map(({ id }) => id);

export function sourceOf(id: string): Source {
  const source = SOURCES.find((candidate) => candidate.id === id);
  if (source) return source;
  throw new NestorError(`There is no source named ${id}. The sources are ${SOURCES.map((one) => one.id).join(", ")}.`);
}

/** Where a bundle, and so a mirror, has that file. */
export function bundledPath({ id, version }: Source, file: string): string {
  return `sources/${id}-${version}/${file}`;
}

export function describeSource({ id, version }: Source): string {
  return `${id} ${version}`;
}
