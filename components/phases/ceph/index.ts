import { withField } from "../../../model/cluster/take-over";
import { passwordIn } from "../../../model/contract";
import { pin, RAW } from "../../../model/upstream/sources";
import { flow, pods } from "../../bricks/flows";
import { cephNodesOf } from "./devices";
import { image } from "../../../model/upstream/images";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition, Step } from "../../../model/phase";
import { CEPH_NAMESPACE as namespace, CLEAN_GROUP } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { exposureOf } from "../../bricks/exposure";
import { CLUSTER_RBAC, customResource } from "../../bricks/manifests";
import { closedNamespace } from "../../bricks/network-policy";
import { inTurn, patched, patchedPod, without } from "../../bricks/upstream";
import { waitFor } from "../../bricks/waits";
import { rolledOut } from "../../bricks/workload";
import { resourcesOf } from "../../bricks/sizes";
import type { Sizing } from "../../../model/phase/sizes";
import { OLD_CIPHER_WARNINGS } from "../../../model/verdicts/health/storage";
import { deployed, versionOfImage, type Program } from "../../../model/phase/upgrades";
import { cephMonitors } from "./monitors";
import { checkDisks, wipeDisks } from "./tasks";
import { made, secret, service, workload } from "../../../model/upstream/source-check/operator-products";
import { fieldAt } from "../../../model/upstream/objects";

const OPERATOR = { namespace, name: "rook-ceph-operator" };
const operator = rolledOut(OPERATOR);
const TOOLBOX = "rook-ceph-tools";

const STARTED_BY_ROOK = [
  "ceph",
  "ceph-csi",
  "csi-attacher",
  "csi-registrar",
  "csi-provisioner",
  "csi-resizer",
  "csi-snapshotter",
] as const;

const OPERATOR_SETTINGS = {
  // Rook would wait for a CSI operator, which is another install.
  ROOK_USE_CSI_OPERATOR: "false",
  ROOK_DISABLE_DEVICE_HOTPLUG: "true",
  // Their CRDs are not installed.
  CSI_ENABLE_VOLUME_GROUP_SNAPSHOT: "false",
  ROOK_OBC_ALLOW_ADDITIONAL_CONFIG_FIELDS: "maxObjects,maxSize,bucketLifecycle",
};

/**
 * The daemons' keys move to the cipher that closes CVE-2025-30156, without which Ceph reports an error.
 * The nodes' keys can't: a kernel before 7.0 would mount no volume.
 */
const CEPHX = { daemon: { keyRotationPolicy: "KeyGeneration", keyGeneration: 2 }, csi: { keyType: "aes" } };

const CLUSTER = { resource: "cephcluster.ceph.rook.io", namespace, name: "rook-ceph" };

const PROGRAMS: readonly Program[] = [
  {
    ...deployed("Rook", OPERATOR, "ceph", "the operator, the CSI plugins and then every daemon restart in turn"),
    skipsNoMinor: true,
  },
  {
    name: "Ceph",
    object: CLUSTER,
    versionOf: (object) => versionOfImage(fieldAt(object, "spec", "cephVersion", "image")),
    restarts: "the monitors, managers, OSDs, metadata servers and gateways restart in turn",
  },
  {
    name: "Ceph's keys of generation",
    object: CLUSTER,
    versionOf(object) {
      const daemon = fieldAt(object, "spec", "security", "cephx", "daemon") as Partial<typeof CEPHX.daemon> | undefined;
      return String((daemon?.keyRotationPolicy === "KeyGeneration" && daemon.keyGeneration) || 1);
    },
    follow: (declared, running) =>
      withField(declared, ["spec", "security", "cephx", "daemon", "keyGeneration"], Number(running)) as KubeObject,
    restarts:
      "every daemon restarts once more, Ceph reports HEALTH_ERR until the last has, " +
      "and no earlier snapshot of etcd can be restored",
  },
];

const SIZES = {
  mon: { service: "ceph-mon", defaults: { cpu: "200m", memory: "1Gi", memoryLimit: "2Gi" } },
  mgr: { service: "ceph-mgr", defaults: { cpu: "200m", memory: "512Mi", memoryLimit: "2Gi" } },
  osd: { service: "ceph-osd", defaults: { cpu: "200m", memory: "512Mi", memoryLimit: "4Gi" }, prod: { memory: "2Gi" } },
} satisfies Record<string, Sizing>;

/**
 * Rook rewrites the spec without most fields that are `false`, which would then show as drift. So `useAllNodes`,
 * `allowMultiplePerNode`, `monitoring.enabled` and the unstable module `rook` are left to that default.
 * The manager serves its metrics either way.
 */
function cluster(topology: Topology): KubeObject {
  return customResource(
    "ceph.rook.io/v1",
    "CephCluster",
    { namespace, name: "rook-ceph" },
    {
      cephVersion: { image: image(topology, "ceph") },
      dataDirHostPath: "/var/lib/rook",
      mon: { count: 3 },
      mgr: { count: 2, modules: [{ name: "rook" }] },
      security: { cephx: CEPHX },
      healthCheck: {
        muteHealthWarning: Object.fromEntries(OLD_CIPHER_WARNINGS.map((code) => [code, { policy: "mute" }])),
      },
      dashboard: { enabled: true, ssl: true },
      // By default, one scrub error would keep Rook's budgets shut after the first drain.
      disruptionManagement: { managePodBudgets: true, pgHealthyRegex: CLEAN_GROUP.source },
      priorityClassNames: { mon: "system-node-critical", osd: "system-node-critical", mgr: "system-cluster-critical" },
      resources: Object.fromEntries(
        Object.entries(SIZES).map(([daemon, size]) => [daemon, resourcesOf(topology, size)]),
      ),
      storage: { useAllDevices: false, nodes: cephNodesOf(topology) },
    },
  );
}

function rook(topology: Topology): Step {
  const adjust = inTurn(
    without("Namespace"),
    without("PrometheusRule"),
    patched("ConfigMap", "rook-ceph-operator-config", { data: OPERATOR_SETTINGS }),
    patchedPod(TOOLBOX, { containers: [{ name: TOOLBOX, image: image(topology, "ceph") }] }),
  );
  return { kind: "source", source: "rook", namespace, adjust };
}

export const phase: PhaseDefinition = {
  name: "ceph",
  level: "API",
  images: {
    ceph: "quay.io/ceph/ceph:v20.2.4",
    rook: "docker.io/rook/ceph:v1.19.10",
    "ceph-csi": "quay.io/cephcsi/cephcsi:v3.16.2",
    "csi-attacher": "registry.k8s.io/sig-storage/csi-attacher:v4.11.0",
    "csi-registrar": "registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.16.0",
    "csi-provisioner": "registry.k8s.io/sig-storage/csi-provisioner:v6.1.1",
    "csi-resizer": "registry.k8s.io/sig-storage/csi-resizer:v2.1.0",
    "csi-snapshotter": "registry.k8s.io/sig-storage/csi-snapshotter:v8.5.0",
  },
  sources: [
    pin("manifest", "rook", "v1.19.10", `${RAW}/rook/rook/%/deploy/examples`, [
      "crds.yaml",
      "common.yaml",
      "operator.yaml",
      "toolbox.yaml",
      "monitoring/localrules.yaml",
    ]),
  ],
  tasks: [checkDisks, wipeDisks],
  sizes: Object.values(SIZES),
  operators: { "ceph.rook.io": OPERATOR, "objectbucket.io": OPERATOR },
  monitors: cephMonitors,
  audited: ({ storage }) => [{ kind: "ceph-healthy", osds: storage.osdExpected }],
  upgrades: ({ storage }) => ({
    programs: PROGRAMS,
    // The rotation is what clears those errors.
    healthy: [operator, { kind: "ceph-healthy", osds: storage.osdExpected, despite: "AUTH_INSECURE_" }],
  }),
  products: {
    CephCluster: (name) => [
      workload("Deployment", "rook-ceph-mgr-a", { app: "rook-ceph-mgr", mgr_role: "active", rook_cluster: name }, 8443),
      service("rook-ceph-mgr-dashboard", 8443),
      secret("rook-ceph-dashboard-password", "password"),
      secret("rook-ceph-mon", "ceph-username", "ceph-secret"),
      ...["rook-ceph-csi-config", "rook-ceph-mon-endpoints"].map((map) => made("v1", "ConfigMap", map, {})),
    ],
    CephObjectStore: (name, object) => [
      workload("Deployment", `rook-ceph-rgw-${name}-a`, { app: "rook-ceph-rgw" }, 8080),
      service(`rook-ceph-rgw-${name}`, Number(fieldAt(object, "spec", "gateway", "port"))),
    ],
  },
  // prettier-ignore
  endpoints: () => [
    { id: "ceph-dashboard-ui", title: "Ceph Dashboard", purpose: "Disks, pools and their health", rank: 3,
      icon: "disks",
      backend: "ceph", namespace: "rook-ceph", service: "rook-ceph-mgr-dashboard", port: 8443, protocol: "https",
      auth: passwordIn("admin", "rook-ceph-dashboard-password"), target: { containerPort: 8443, unfenced: true,
      selector: { app: "rook-ceph-mgr", mgr_role: "active", rook_cluster: "rook-ceph" } } },
  ],
  flows: () => [
    // Rook's daemons talk to the nodes' kernels and CSI plugins on ports that they pick.
    flow("ceph-clients", "anywhere", pods(namespace)),
    flow("ceph-daemons", [namespace], "anywhere"),
  ],
  plan(topology) {
    const ui = exposureOf(topology, "ceph-dashboard-ui");
    return {
      perimeter: {
        namespaces: [namespace],
        crdGroups: ["ceph.rook.io", "objectbucket.io"],
        labelled: CLUSTER_RBAC,
        nodeCleanup: wipeDisks.call(),
      },
      steps: [
        { kind: "tasks", tasks: [{ name: "check-disks", ...checkDisks.call(cephNodesOf(topology)) }] },
        { kind: "objects", objects: closedNamespace(topology, namespace, "privileged") },
        rook(topology),
        waitFor("rook-operator", [operator]),
        { kind: "objects", objects: [cluster(topology), ...ui.objects] },
      ],
      gate: {
        checks: [
          operator,
          { kind: "ceph-serving", osds: topology.storage.osdExpected },
          rolledOut({ namespace, name: TOOLBOX }),
          ...ui.checks,
        ],
        // An upgrade restarts the OSDs in turn.
        timeoutSeconds: 1200 + 60 * topology.storage.osdExpected,
      },
      extraImages: STARTED_BY_ROOK.map((id) => image(topology, id)),
    };
  },
};
