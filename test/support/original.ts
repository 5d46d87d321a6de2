// What the original leaves on a cluster, written from facts about it: names, selectors, paths and field managers.
// Gitea's settings are those that its rootless image generates.
import type { Kubectl } from "../../adapters/kube/kubectl";
import { image } from "../../model/upstream/images";
import type { Topology } from "../../model/topology/types";

export const GITEA_LOGIN = { username: "atlas-admin", password: "chosen-under-the-original" };

const API: Record<string, string> = {
  Deployment: "apps/v1",
  CronJob: "batch/v1",
  NetworkPolicy: "networking.k8s.io/v1",
  StorageClass: "storage.k8s.io/v1",
};

export function object(kind: string, place: string, fields: object = {}): any {
  const [name, namespace] = place.split("/").reverse();
  const apiVersion = /Role/.test(kind) ? "rbac.authorization.k8s.io/v1" : (API[kind] ?? "v1");
  return { apiVersion, kind, metadata: { name, namespace }, ...fields };
}

function deployment(place: string, labels: object, pod: object, more: object = {}) {
  const template = { metadata: { labels }, spec: pod };
  return object("Deployment", place, { spec: { replicas: 1, selector: { matchLabels: labels }, template, ...more } });
}

function service(place: string, selector: object, port: number, targetPort: number | string, type = "ClusterIP") {
  return object("Service", place, { spec: { type, selector, ports: [{ name: "http", port, targetPort }] } });
}

function claim(place: string, storage: string) {
  const spec = { accessModes: ["ReadWriteOnce"], storageClassName: "local-path", resources: { requests: { storage } } };
  return object("PersistentVolumeClaim", place, { spec });
}

function closed(namespace: string, port: number) {
  const policy = (name: string, spec: object) => object("NetworkPolicy", `${namespace}/${name}`, { spec });
  return [
    object("Namespace", namespace),
    policy("default-deny-all", { podSelector: {}, policyTypes: ["Ingress", "Egress"] }),
    policy(`allow-${namespace}`, {
      podSelector: { matchLabels: { app: namespace } },
      ingress: [{ ports: [{ port }] }],
    }),
  ];
}

const asUser = (id: number) => ({ runAsNonRoot: true, runAsUser: id, runAsGroup: id, fsGroup: id });
const mounted = (paths: object) => Object.entries(paths).map(([name, mountPath]) => ({ name, mountPath }));
const onClaim = (name: string, claimName: string) => ({ name, persistentVolumeClaim: { claimName } });

export function localPath(topology: Topology) {
  const [namespace, app] = ["local-path-storage", "local-path-provisioner"];
  const account = `${app}-service-account`;
  const rules = [
    {
      apiGroups: [""],
      resources: ["nodes", "persistentvolumeclaims", "persistentvolumes", "configmaps", "pods", "pods/log", "events"],
      verbs: ["*"],
    },
    { apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: ["get", "list", "watch"] },
  ];
  const helper = object("Pod", "helper-pod", {
    spec: { containers: [{ name: "helper-pod", image: image(topology, "busybox") }] },
  });
  const nodePathMap = [{ node: "DEFAULT_PATH_FOR_NON_LISTED_NODES", paths: ["/opt/local-path-provisioner"] }];
  const data = {
    "config.json": JSON.stringify({ nodePathMap }, null, 8),
    "helperPod.yaml": JSON.stringify(helper),
    setup: 'mkdir -m 0777 -p "$VOL_DIR"',
    teardown: 'rm -rf "$VOL_DIR"',
  };
  const container = {
    name: app,
    image: image(topology, app),
    command: [app, "--debug", "start", "--config", "/etc/config/config.json"],
    env: [{ name: "POD_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } }],
    volumeMounts: mounted({ "config-volume": "/etc/config/" }),
  };
  const volumes = [{ name: "config-volume", configMap: { name: "local-path-config" } }];
  return [
    object("Namespace", namespace),
    object("ServiceAccount", `${namespace}/${account}`),
    object("ClusterRole", `${app}-role`, { rules }),
    object("ClusterRoleBinding", `${app}-bind`, {
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: `${app}-role` },
      subjects: [{ kind: "ServiceAccount", name: account, namespace }],
    }),
    object("ConfigMap", `${namespace}/local-path-config`, { data }),
    deployment(`${namespace}/${app}`, { app }, { serviceAccountName: account, containers: [container], volumes }),
    {
      ...object("StorageClass", "local-path", {
        provisioner: "rancher.io/local-path",
        volumeBindingMode: "WaitForFirstConsumer",
      }),
      metadata: { name: "local-path", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    },
  ];
}

export function registry(topology: Topology) {
  const pod = (container: object) => ({
    securityContext: asUser(65532),
    containers: [
      {
        image: image(topology, "registry"),
        volumeMounts: mounted({ "registry-storage": "/var/lib/registry", tmp: "/tmp" }),
        ...container,
      },
    ],
    volumes: [onClaim("registry-storage", "registry-pvc"), { name: "tmp", emptyDir: {} }],
  });
  const server = {
    name: "registry",
    ports: [{ name: "http", containerPort: 5000 }],
    readinessProbe: { httpGet: { path: "/v2/", port: 5000 }, periodSeconds: 1 },
  };
  const collector = { ...pod({ name: "gc", command: ["registry", "garbage-collect"] }), restartPolicy: "OnFailure" };
  return [
    ...closed("registry", 5000),
    claim("registry/registry-pvc", "1Ti"),
    deployment("registry/registry", { app: "registry" }, pod(server)),
    service("registry/registry", { app: "registry" }, 80, 5000),
    object("CronJob", "registry/registry-gc", {
      spec: { schedule: "17 3 1 * *", suspend: true, jobTemplate: { spec: { template: { spec: collector } } } },
    }),
  ];
}

const GITEA_SETTINGS = `RUN_USER = git
[repository]
ROOT = /var/lib/gitea/git/repositories
[server]
APP_DATA_PATH = /var/lib/gitea
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = /var/lib/gitea/data/gitea.db
[security]
INSTALL_LOCK = true
SECRET_KEY =
`;

/** Its claim is larger than ours, as after an operator has grown it. */
export function gitea(topology: Topology) {
  const container = {
    name: "gitea",
    image: image(topology, "gitea"),
    command: [
      "sh",
      "-c",
      'mkdir -p "$HOME"; echo "$SETTINGS" >/etc/gitea/app.ini; exec gitea --config /etc/gitea/app.ini web',
    ],
    env: Object.entries({ SETTINGS: GITEA_SETTINGS, USER: "git", GITEA__database__DB_TYPE: "sqlite3" }).map(
      ([name, value]) => ({ name, value }),
    ),
    ports: [{ name: "http", containerPort: 3000 }],
    readinessProbe: { httpGet: { path: "/api/healthz", port: 3000 }, periodSeconds: 1 },
    volumeMounts: mounted({ "gitea-data": "/var/lib/gitea", "gitea-config": "/etc/gitea", tmp: "/tmp" }),
  };
  const volumes = [
    onClaim("gitea-data", "gitea-data"),
    ...["gitea-config", "tmp"].map((name) => ({ name, emptyDir: {} })),
  ];
  const pod = { securityContext: asUser(1000), containers: [container], volumes };
  return [
    ...closed("gitea", 3000),
    claim("gitea/gitea-data", "20Gi"),
    deployment("gitea/gitea", { app: "gitea" }, pod, { strategy: { type: "Recreate" } }),
    service("gitea/gitea-http", { app: "gitea" }, 80, 3000),
    service("gitea/gitea-http-nodeport", { app: "gitea" }, 3000, "http", "NodePort"),
  ];
}

export function mlflow() {
  const labels = { "app.kubernetes.io/name": "mlflow", "app.kubernetes.io/instance": "mlflow" };
  return [
    object("Namespace", "mlflow"),
    deployment("mlflow/mlflow", labels, { containers: [{ name: "mlflow", image: "registry:80/mlflow:v3.4.0" }] }),
    service("mlflow/mlflow", labels, 5000, 5000),
  ];
}

export function operator(place: string, image: string) {
  return deployment(place, { app: "operator" }, { containers: [{ name: "operator", image }] });
}

export function cephAndPostgres() {
  const custom = (apiVersion: string, kind: string, place: string, spec: object) => ({
    ...object(kind, place, { spec }),
    apiVersion,
  });
  const parameters = {
    clusterID: "rook-ceph",
    pool: "rook-ceph-block-replicated-pool",
    imageFormat: "2",
    imageFeatures: "layering,fast-diff",
  };
  return [
    ...["rook-ceph", "postgres", "cnpg-system"].map((name) => object("Namespace", name)),
    operator("rook-ceph/rook-ceph-operator", "docker.io/rook/ceph:v1.19.6"),
    operator("cnpg-system/cnpg-controller-manager", "ghcr.io/cloudnative-pg/cloudnative-pg:1.29.1"),
    object("StorageClass", "rook-ceph-block-replicated", { provisioner: "rook-ceph.rbd.csi.ceph.com", parameters }),
    custom("ceph.rook.io/v1", "CephCluster", "rook-ceph/rook-ceph", {
      cephVersion: { image: "quay.io/ceph/ceph:v20.2.1" },
      dataDirHostPath: "/var/lib/rook",
      storage: { useAllNodes: true, useAllDevices: true },
    }),
    custom("postgresql.cnpg.io/v1", "Cluster", "postgres/pg", {
      instances: 3,
      imageName: "ghcr.io/cloudnative-pg/postgresql:18-minimal-trixie",
      storage: { size: "600Gi", storageClass: "rook-ceph-block-replicated" },
    }),
    object("Secret", "postgres/pg-role-mlflow", {
      type: "kubernetes.io/basic-auth",
      stringData: { username: "mlflow", password: "of-the-original" },
    }),
  ];
}

/** Ansible's Kubernetes module creates objects under this manager, and the original's scripts use `kubectl apply`. */
export async function leave(kubectl: Kubectl, how: "ansible" | "kubectl" | "helm", items: object[]) {
  const verb = {
    ansible: ["create", "--field-manager=OpenAPI-Generator"],
    helm: ["create", "--field-manager=helm"],
    kubectl: ["apply"],
  }[how];
  await kubectl.run([...verb, "-f", "-"], { input: JSON.stringify({ apiVersion: "v1", kind: "List", items }) });
}

export const giteaLogin = () => object("Secret", "gitea/gitea-admin", { stringData: GITEA_LOGIN });
