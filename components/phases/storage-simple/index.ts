import { image } from "../../../model/upstream/images";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import { DEFAULT_CLASS_ANNOTATION, LOCAL_PATH_CLASS, reclaimPolicyOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { toApiServer } from "../../bricks/flows";
import { CLUSTER_RBAC, grant, manifest } from "../../bricks/manifests";
import { closedNamespace } from "../../bricks/network-policy";
import { makeSoleDefault } from "../../bricks/tasks";
import { deploymentOf, restartOn, rolledOut } from "../../bricks/workload";
import { clearVolumes } from "./tasks";

const namespace = "local-path-storage";
const provisioner = { namespace, name: "local-path-provisioner" };
const CONFIG_MAP = "local-path-config";
const DATA_FOLDER = "/opt/local-path-provisioner";
const READ = ["get", "list", "watch"];
const WRITE = [...READ, "create", "patch", "update", "delete"];

/** The provisioner makes and removes each volume's folder from a short-lived pod on its node. */
function settings(topology: Topology): Record<string, string> {
  const helper = manifest(
    "Pod",
    { name: "helper-pod" },
    {
      spec: {
        priorityClassName: "system-node-critical",
        // A full disk is when volumes most need deleting.
        tolerations: [{ key: "node.kubernetes.io/disk-pressure", operator: "Exists", effect: "NoSchedule" }],
        containers: [{ name: "helper-pod", image: image(topology, "busybox"), imagePullPolicy: "IfNotPresent" }],
      },
    },
  );
  return {
    "config.json": JSON.stringify({
      nodePathMap: [{ node: "DEFAULT_PATH_FOR_NON_LISTED_NODES", paths: [DATA_FOLDER] }],
    }),
    "helperPod.yaml": JSON.stringify(helper),
    setup: 'exec mkdir -p -m 0777 "${VOL_DIR:?}"\n',
    teardown: 'exec rm -rf "${VOL_DIR:?}"\n',
  };
}

function provisionerObjects(topology: Topology): KubeObject[] {
  const data = settings(topology);
  return [
    ...closedNamespace(topology, namespace, "privileged"),
    manifest("ServiceAccount", provisioner, {}),
    ...grant(provisioner, provisioner, [{ apiGroups: [""], resources: ["pods"], verbs: WRITE }]),
    ...grant(provisioner, { name: provisioner.name }, [
      {
        apiGroups: [""],
        resources: ["nodes", "persistentvolumeclaims", "configmaps", "pods", "pods/log"],
        verbs: READ,
      },
      { apiGroups: [""], resources: ["persistentvolumes"], verbs: WRITE },
      { apiGroups: [""], resources: ["events"], verbs: ["create", "patch"] },
      { apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: READ },
    ]),
    manifest("ConfigMap", { namespace, name: CONFIG_MAP }, { data }),
    deploymentOf({
      ...provisioner,
      image: image(topology, "local-path-provisioner"),
      uid: 65534,
      serviceAccount: provisioner.name,
      command: ["local-path-provisioner", "start"],
      args: [
        `--namespace=${namespace}`,
        `--service-account-name=${provisioner.name}`,
        `--configmap-name=${CONFIG_MAP}`,
        "--config=/etc/config/config.json",
        "--helper-pod-file=/etc/config/helperPod.yaml",
      ],
      mounts: { config: { path: "/etc/config", from: { configMap: { name: CONFIG_MAP } } } },
      podAnnotations: restartOn(data),
      resources: { cpu: "10m", memory: "32Mi", memoryLimit: "256Mi" },
    }),
  ];
}

function storageClass(topology: Topology, isDefault: boolean): KubeObject {
  return manifest(
    "StorageClass",
    { name: LOCAL_PATH_CLASS, annotations: { [DEFAULT_CLASS_ANNOTATION]: String(isDefault) } },
    {
      provisioner: "rancher.io/local-path",
      volumeBindingMode: "WaitForFirstConsumer",
      reclaimPolicy: reclaimPolicyOf(topology),
      allowVolumeExpansion: true,
    },
  );
}

export const phase: PhaseDefinition = {
  name: "storage-simple",
  level: "Run",
  images: {
    "local-path-provisioner":
      "docker.io/rancher/local-path-provisioner:v0.0.36@sha256:1eba82e9c386038b4af6d69cca7519fac738c28c42735ed48ce70c882ad0d80f",
  },
  tasks: [clearVolumes],
  flows: () => [toApiServer(namespace)],
  plan(topology) {
    // Beside Ceph it is one more class: two phases that both claimed the default would repair each other for ever.
    const isDefault = topology.storage.backend === "local-path";
    const soleDefault = { name: "sole-default-class", ...makeSoleDefault.call({ name: LOCAL_PATH_CLASS }) };
    return {
      perimeter: {
        namespaces: [namespace],
        storageClasses: [LOCAL_PATH_CLASS],
        labelled: [{ resource: "storageclass.storage.k8s.io" }, ...CLUSTER_RBAC],
        nodeCleanup: clearVolumes.call({ folder: DATA_FOLDER }),
      },
      steps: [
        { kind: "objects", objects: [...provisionerObjects(topology), storageClass(topology, isDefault)] },
        ...(isDefault ? [{ kind: "tasks", tasks: [soleDefault] } as const] : []),
      ],
      gate: {
        checks: [
          rolledOut(provisioner),
          isDefault
            ? { kind: "default-storage-class", name: LOCAL_PATH_CLASS }
            : { kind: "exists", object: { resource: "storageclass.storage.k8s.io", name: LOCAL_PATH_CLASS } },
        ],
        timeoutSeconds: 180,
      },
      extraImages: [image(topology, "busybox")],
    };
  },
};
