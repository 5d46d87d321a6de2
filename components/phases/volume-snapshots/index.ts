import { image } from "../../../model/upstream/images";
import { refOf, type KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import { pin, RAW } from "../../../model/upstream/sources";
import { CEPH_NAMESPACE as namespace, reclaimPolicyOf, retentionOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { csiSecret, RBD_DRIVER } from "../../bricks/ceph-pools";
import { CLUSTER_RBAC, grant, labelledIn, manifest } from "../../bricks/manifests";
import { retainExisting } from "../../bricks/retained-volumes";
import { podOf, podScript, rolledOut } from "../../bricks/workload";
import { inTurn, moved, patched, patchedPod } from "../../bricks/upstream";

const GROUP = "snapshot.storage.k8s.io";
const CONTROLLER = "snapshot-controller";
const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";
const SNAPSHOT_CLASS = "rook-ceph-block";
const KEPT_SNAPSHOTS = 7;
const daily = { namespace, name: "volume-snapshot-daily" };

function snapshotClassOf(topology: Topology): KubeObject {
  return {
    apiVersion: `${GROUP}/v1`,
    kind: "VolumeSnapshotClass",
    metadata: { name: SNAPSHOT_CLASS },
    driver: RBD_DRIVER,
    deletionPolicy: reclaimPolicyOf(topology),
    parameters: { clusterID: namespace, ...csiSecret("snapshotter", "rook-csi-rbd-provisioner") },
  };
}

function schedule(topology: Topology): KubeObject {
  const pod = podOf({
    ...daily,
    image: image(topology, "node"),
    uid: 1000,
    serviceAccount: daily.name,
    command: ["node", "--input-type=module", "--eval", podScript("volume-snapshots")],
    env: {
      API_URL: "https://kubernetes.default",
      NODE_EXTRA_CA_CERTS: `${ACCOUNT_FOLDER}/ca.crt`,
      TOKEN_FILE: `${ACCOUNT_FOLDER}/token`,
      SNAPSHOT_CLASS,
      DRIVER: RBD_DRIVER,
      KEEP: String(KEPT_SNAPSHOTS),
    },
    resources: { cpu: "10m", memory: "64Mi", memoryLimit: "256Mi" },
    pod: { restartPolicy: "Never" },
  });
  return manifest("CronJob", daily, {
    spec: {
      schedule: "30 1 * * *",
      suspend: retentionOf(topology).volumeSnapshotsSuspended,
      concurrencyPolicy: "Forbid",
      // A second try would take the snapshots that worked twice.
      jobTemplate: { spec: { backoffLimit: 0, activeDeadlineSeconds: 3600, template: { spec: pod } } },
    },
  });
}

// One replica needs no election, whose Lease would outlive a rollback.
const adjust = inTurn(
  moved("kube-system", namespace),
  patched("Deployment", CONTROLLER, { spec: { replicas: 1 } }),
  patchedPod(CONTROLLER, { containers: [{ name: CONTROLLER, args: ["--v=2"] }] }),
);

export const phase: PhaseDefinition = {
  name: "volume-snapshots",
  level: "API",
  operators: { [GROUP]: { namespace, name: CONTROLLER } },
  // The release of the snapshot sidecar that this Rook runs.
  sources: [
    pin("manifest", "external-snapshotter", "v8.5.0", `${RAW}/kubernetes-csi/external-snapshotter/%`, [
      "client/config/crd/snapshot.storage.k8s.io_volumesnapshotclasses.yaml",
      "client/config/crd/snapshot.storage.k8s.io_volumesnapshotcontents.yaml",
      "client/config/crd/snapshot.storage.k8s.io_volumesnapshots.yaml",
      "deploy/kubernetes/snapshot-controller/rbac-snapshot-controller.yaml",
      "deploy/kubernetes/snapshot-controller/setup-snapshot-controller.yaml",
    ]),
  ],
  plan(topology) {
    const [cronJob, snapshotClass] = [schedule(topology), snapshotClassOf(topology)];
    const retain = { name: "retain-snapshots", ...retainExisting.call({ of: "snapshots", classes: [SNAPSHOT_CLASS] }) };
    const rights = grant(daily, { name: daily.name }, [
      { apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: ["list"] },
      { apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: ["list"] },
      { apiGroups: [GROUP], resources: ["volumesnapshots"], verbs: ["list", "create", "delete"] },
      { apiGroups: [GROUP], resources: ["volumesnapshotcontents"], verbs: ["patch"] },
    ]);
    const rbac = ["role", "rolebinding"].map((kind) => `${kind}.rbac.authorization.k8s.io`);
    return {
      perimeter: {
        crdGroups: [GROUP],
        labelled: [
          ...CLUSTER_RBAC,
          ...labelledIn(namespace, "deployment.apps", "cronjob.batch", "serviceaccount", ...rbac),
        ],
      },
      steps: [
        { kind: "source", source: "external-snapshotter", namespace, adjust },
        { kind: "objects", objects: [snapshotClass, manifest("ServiceAccount", daily, {}), ...rights, cronJob] },
        ...(reclaimPolicyOf(topology) === "Retain" ? [{ kind: "tasks", tasks: [retain] } as const] : []),
      ],
      gate: {
        checks: [
          rolledOut({ namespace, name: CONTROLLER }),
          { kind: "exists", object: refOf(snapshotClass) },
          { kind: "exists", object: refOf(cronJob) },
        ],
        timeoutSeconds: 300,
      },
    };
  },
};
