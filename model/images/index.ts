import type { Topology } from "../topology/types";

/** Each digest is that of the multi-architecture index, so one pin serves amd64 and arm64. */
const BY_DIGEST = {
  "local-path-provisioner":
    "docker.io/rancher/local-path-provisioner:v0.0.36@sha256:1eba82e9c386038b4af6d69cca7519fac738c28c42735ed48ce70c882ad0d80f",
  busybox: "docker.io/library/busybox:1.37@sha256:9532d8c39891ca2ecde4d30d7710e01fb739c87a8b9299685c63704296b16028",
  ceph: "quay.io/ceph/ceph:v20.2.1@sha256:0bae386bc859cd9a05b804d1ca16cca8853a64f90809044e2bf43095419dc337",
  rook: "docker.io/rook/ceph:v1.19.6@sha256:eab4005612a6d10cac3d947f9846380ea13ecd2336c7397f519f0009578329c2",
  "metrics-server":
    "registry.k8s.io/metrics-server/metrics-server:v0.8.0@sha256:89258156d0e9af60403eafd44da9676fd66f600c7934d468ccc17e42b199aee2",
  "cert-manager-cainjector":
    "quay.io/jetstack/cert-manager-cainjector:v1.20.2@sha256:6f5a644135887b2aa7d5cc145072fa56421560e3586ff1f184358022d490f4e1",
  "cert-manager-controller":
    "quay.io/jetstack/cert-manager-controller:v1.20.2@sha256:fe0623d7d04a382c888f03343a3a2da716e0d96ad3d5d790c0ebcbcb2a4329a5",
  "cert-manager-webhook":
    "quay.io/jetstack/cert-manager-webhook:v1.20.2@sha256:baf651128b9f05c426cbd5e60e2036bf382c99ca270f49d0757d6f7d2452f4e5",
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
  alertmanager:
    "quay.io/prometheus/alertmanager:v0.32.1@sha256:51a825c2a40acc3e338fdd00d622e01ec090f72be2b3ea46be0839cd47a4d286",
  prometheus:
    "quay.io/prometheus/prometheus:v3.12.0-distroless@sha256:f39df5334dee301b885f77e0ff1159f5d8a43bf9db518f885544594799a1e3c2",
  loki: "docker.io/grafana/loki:3.6.7@sha256:3c8fd3570dd9219951a60d3f919c7f31923d10baee578b77bc26c4a0b32d092d",
  "loki-sidecar":
    "docker.io/kiwigrid/k8s-sidecar:2.5.0@sha256:a6b3f707f883108376514489a94d6629109a327b2978e1d826cd104c4ca436df",
  promtail: "docker.io/grafana/promtail:3.5.1@sha256:65bfae480b572854180c78f7dc567a4ad2ba548b0c410e696baa1e0fa6381299",
  gitea:
    "docker.io/gitea/gitea:1.26.2-rootless@sha256:c5c21a7705a16f2b2369384a3b7d67c5ed761a818bbb0a55187b5cf98cdc2e68",
  argocd: "quay.io/argoproj/argocd:v3.4.3@sha256:b6d161b4984c4bffb8c02250252fdd17f23fa4e2aa25fada0e606e1fa08d2348",
  dex: "ghcr.io/dexidp/dex:v2.45.0@sha256:b8469881d3cb3a73001506f0d3aaefecb9c45d2311c1e0f405d8ac538316c59d",
  redis:
    "public.ecr.aws/docker/library/redis:8.2.3-alpine@sha256:08ad0b1d280850169a790dba1393ff7a90aef951fc19632cf4d3ce4f78e679ba",
  registry: "docker.io/library/registry:3.1.1@sha256:85347ed2ecde64161c7a4788a4d7d3dcc9d6f86f7be95834022e3c6a423a945a",
  postgresql:
    "ghcr.io/cloudnative-pg/postgresql:18-minimal-trixie@sha256:e14f3ed42b14f3abeefc56468af42deb2abc3d9eddf2c465b875b2f0ec3ce3f6",
  pgvector:
    "ghcr.io/cloudnative-pg/pgvector:0.8.2-18-trixie@sha256:16410c599bd2bfea40653c05c67d98ab4c04befc53eaa3445a5f4cf898b1e98e",
  "cnpg-operator":
    "ghcr.io/cloudnative-pg/cloudnative-pg:1.29.1@sha256:0dfff19ba7b52ca25851a1010028b6940fff2e233290465af1cfb08a5f3f4661",
  "barman-plugin":
    "ghcr.io/cloudnative-pg/plugin-barman-cloud:v0.12.0@sha256:0b9c428123313d93efbec26bdef85e91f2130a7bd8e382a767de12b3938f6271",
  "wait-for-db":
    "docker.io/library/postgres:14.6@sha256:f565573d74aedc9b218e1d191b04ec75bdd50c33b2d44d91bcd3db5f2fcea647",
  mailpit: "docker.io/axllent/mailpit:v1.30.1@sha256:3bd7c2f2696deb35a4780d152b404dceec99cb041b942c0877b3b22384714f85",
  "mlflow-base": "ghcr.io/mlflow/mlflow:v3.4.0@sha256:9c9e24a3fc24a0e9dcc5ba1daa9ebfc59e01b0a23b6eb89a4fdf25b84ad5347c",
} as const;

/** No digest is recorded for these, so their publisher can move them. */
const BY_TAG_ONLY = {
  seaweedfs: "docker.io/chrislusf/seaweedfs:4.31",
  "barman-sidecar": "ghcr.io/cloudnative-pg/plugin-barman-cloud-sidecar:v0.12.0",
  node: "docker.io/library/node:22.21.1-alpine",
  python: "docker.io/library/python:3.12.11-slim",
  buildkit: "docker.io/moby/buildkit:v0.19.0-rootless",
  "gitea-runner": "docker.io/gitea/act_runner:0.6.1",
  dagster: "docker.io/dagster/dagster-celery-k8s:1.13.7",
  marquez: "docker.io/marquezproject/marquez:0.51.1",
  "marquez-web": "docker.io/marquezproject/marquez-web:0.51.1",
  // Rook and the Prometheus operator start these by themselves. They are here so that a bundle holds them.
  "ceph-csi": "quay.io/cephcsi/cephcsi:v3.16.2",
  "csi-attacher": "registry.k8s.io/sig-storage/csi-attacher:v4.11.0",
  "csi-registrar": "registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.16.0",
  "csi-provisioner": "registry.k8s.io/sig-storage/csi-provisioner:v6.1.1",
  "csi-resizer": "registry.k8s.io/sig-storage/csi-resizer:v2.1.0",
  "csi-snapshotter": "registry.k8s.io/sig-storage/csi-snapshotter:v8.5.0",
  "prometheus-reloader": "quay.io/prometheus-operator/prometheus-config-reloader:v0.91.0",
} as const;

const REFERENCES = { ...BY_DIGEST, ...BY_TAG_ONLY };

export type ImageId = keyof typeof REFERENCES;

export interface ImagePin {
  /** With its registry: `docker.io/library/busybox`. */
  readonly repository: string;
  readonly tag: string;
  /** Absent where the image is pinned by tag only. */
  readonly digest?: string;
}

export const IMAGE_IDS = Object.keys(REFERENCES) as readonly ImageId[];

export function imagePin(id: ImageId): ImagePin {
  const [name = "", digest] = REFERENCES[id].split("@");
  const [repository = "", tag = ""] = name.split(":");
  return { repository, tag, ...(digest ? { digest } : {}) };
}

/** The name under which a bundle holds the image. */
export function taggedImage(id: ImageId): string {
  const { repository, tag } = imagePin(id);
  return `${repository}:${tag}`;
}

type ImageSource = Pick<Topology, "supply"> & Partial<Pick<Topology, "site">>;

/** A mirror holds the pinned image under its tag, or else one assembled here, which can't have that digest. */
export function namesImagesByTag({ supply, site }: ImageSource): boolean {
  return supply === "bundle" || site?.mirror !== undefined;
}

/** What a container names. */
export function image(topology: ImageSource, id: ImageId): string {
  return namesImagesByTag(topology) ? taggedImage(id) : REFERENCES[id];
}

/** The image with its digest, if the table has one for that very tag. */
export function pinnedImage(reference: string): string {
  const id = IMAGE_IDS.find((candidate) => taggedImage(candidate) === reference);
  return id ? REFERENCES[id] : reference;
}
