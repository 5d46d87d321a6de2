import type { Check } from "../../../model/phase/checks";
import { refOf, type KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import {
  CEPH_BLOCK_CLASS,
  CEPH_NAMESPACE as namespace,
  DEFAULT_CLASS_ANNOTATION,
  reclaimPolicyOf,
  retentionOf,
} from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { CEPH_API, csiSecret, ERASURE_CODED, RBD_DRIVER, REPLICATED } from "../../bricks/ceph-pools";
import { customResource, labelledIn, manifest, type Labels } from "../../bricks/manifests";
import { makeSoleDefault } from "../../bricks/tasks";
import { hasStatus } from "../../bricks/waits";
import { resources } from "../../bricks/workload";

const ERASURE_CODED_CLASSES = { "rook-ceph-block-ec": "Retain", "rook-ceph-block-ec-delete": "Delete" };
const FILESYSTEM = "myfs";

/** Claims stay Pending until Rook has told the CSI driver where the monitors are. */
const monitorsPublished: Check = {
  kind: "field",
  object: { resource: "configmap", namespace, name: "rook-ceph-csi-config" },
  path: ["data", "csi-cluster-config-json"],
};

function pool(name: string, layout: Record<string, unknown>): KubeObject {
  return customResource(CEPH_API, "CephBlockPool", { namespace, name }, layout);
}

const POOLS = [
  pool(`${CEPH_BLOCK_CLASS}-pool`, REPLICATED),
  // RBD keeps its metadata in a replicated pool.
  ...Object.keys(ERASURE_CODED_CLASSES).flatMap((name) => [
    pool(`${name}-metadata-pool`, REPLICATED),
    pool(`${name}-data-pool`, ERASURE_CODED),
  ]),
  customResource(
    CEPH_API,
    "CephFilesystem",
    { namespace, name: FILESYSTEM },
    {
      metadataPool: REPLICATED,
      dataPools: [{ name: "replicated", ...REPLICATED }],
      preserveFilesystemOnDelete: true,
      metadataServer: { activeCount: 1, activeStandby: true, resources: resources("100m", "256Mi", "4Gi") },
    },
  ),
];

function secretsOf(driver: "rbd" | "cephfs"): Labels {
  const provisioner = `rook-csi-${driver}-provisioner`;
  return {
    clusterID: namespace,
    ...csiSecret("provisioner", provisioner),
    ...csiSecret("controller-expand", provisioner),
    ...csiSecret("controller-publish", provisioner),
    ...csiSecret("node-stage", `rook-csi-${driver}-node`),
  };
}

function blockClass(name: string, reclaimPolicy: string, parameters: Labels): KubeObject {
  const annotations = name === CEPH_BLOCK_CLASS ? { [DEFAULT_CLASS_ANNOTATION]: "true" } : undefined;
  return manifest(
    "StorageClass",
    { name, annotations },
    {
      provisioner: RBD_DRIVER,
      reclaimPolicy,
      allowVolumeExpansion: true,
      parameters: { ...secretsOf("rbd"), imageFormat: "2", "csi.storage.k8s.io/fstype": "ext4", ...parameters },
    },
  );
}

function classesOf(topology: Topology): KubeObject[] {
  return [
    blockClass(CEPH_BLOCK_CLASS, reclaimPolicyOf(topology, retentionOf(topology).cephReclaimPolicy), {
      pool: `${CEPH_BLOCK_CLASS}-pool`,
      imageFeatures: "layering,fast-diff,object-map,deep-flatten,exclusive-lock",
    }),
    ...Object.entries(ERASURE_CODED_CLASSES).map(([name, reclaimPolicy]) =>
      blockClass(name, reclaimPolicy, {
        pool: `${name}-metadata-pool`,
        dataPool: `${name}-data-pool`,
        imageFeatures: "layering",
      }),
    ),
    manifest(
      "StorageClass",
      { name: "rook-cephfs" },
      {
        provisioner: `${namespace}.cephfs.csi.ceph.com`,
        reclaimPolicy: reclaimPolicyOf(topology),
        parameters: { ...secretsOf("cephfs"), fsName: FILESYSTEM, pool: `${FILESYSTEM}-replicated` },
      },
    ),
  ];
}

export const phase: PhaseDefinition = {
  name: "sc",
  level: "API",
  // Kept without its daemons, the filesystem would leave Ceph in error.
  beforeWipe: [
    {
      object: { resource: "cephfilesystem.ceph.rook.io", namespace, name: FILESYSTEM },
      patch: { spec: { preserveFilesystemOnDelete: false } },
    },
  ],
  plan(topology) {
    const classes = classesOf(topology);
    const soleDefault = { name: "sole-default-class", ...makeSoleDefault.call({ name: CEPH_BLOCK_CLASS }) };
    return {
      perimeter: {
        storageClasses: classes.map(({ metadata }) => metadata.name),
        labelled: labelledIn(namespace, "cephblockpool.ceph.rook.io", "cephfilesystem.ceph.rook.io"),
      },
      steps: [
        { kind: "objects", objects: [...POOLS, ...classes] },
        { kind: "tasks", tasks: [soleDefault] },
      ],
      gate: {
        checks: [
          { kind: "default-storage-class", name: CEPH_BLOCK_CLASS },
          ...classes.slice(1).map((object): Check => ({ kind: "exists", object: refOf(object) })),
          ...POOLS.map((object) => hasStatus(object, "phase", "Ready")),
          monitorsPublished,
        ],
        timeoutSeconds: 600,
      },
    };
  },
};
