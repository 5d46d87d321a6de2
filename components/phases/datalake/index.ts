import { refOf } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import { CEPH_BUCKET_CLASS, S3_STORES } from "../../../model/topology/storage";
import { CEPH_API, ERASURE_CODED, REPLICATED } from "../../bricks/ceph-pools";
import { labelledIn } from "../../bricks/labelled";
import { customResource, manifest } from "../../bricks/manifests";
import { hasStatus } from "../../bricks/waits";
import { resources, rolledOut } from "../../bricks/workload";

const { namespace, service, port } = S3_STORES.ceph;
const name = "datalake";

const store = customResource(
  CEPH_API,
  "CephObjectStore",
  { namespace, name },
  {
    metadataPool: REPLICATED,
    dataPool: ERASURE_CODED,
    gateway: { port, instances: 3, resources: resources("100m", "256Mi", "2Gi") },
  },
);

const bucketClass = manifest(
  "StorageClass",
  { name: CEPH_BUCKET_CLASS },
  {
    provisioner: `${namespace}.ceph.rook.io/bucket`,
    reclaimPolicy: "Delete",
    parameters: { objectStoreName: name, objectStoreNamespace: namespace },
  },
);

export const phase: PhaseDefinition = {
  name,
  level: "API",
  // prettier-ignore
  endpoints: () => [
    { id: "s3-datalake-ceph", title: "S3 (Ceph)", purpose: "Object storage", rank: 5, backend: "ceph",
      namespace: "rook-ceph", service: "rook-ceph-rgw-datalake", port: 80, protocol: "http",
      auth: { kind: "bucket-keys" } },
  ],
  plan: () => ({
    perimeter: {
      storageClasses: [CEPH_BUCKET_CLASS],
      labelled: labelledIn(namespace, "cephobjectstore.ceph.rook.io"),
    },
    steps: [{ kind: "objects", objects: [store, bucketClass] }],
    gate: {
      checks: [
        hasStatus(store, "phase", "Ready"),
        rolledOut({ namespace, name: `${service}-a` }),
        { kind: "exists", object: refOf(bucketClass) },
      ],
      timeoutSeconds: 600,
    },
  }),
};
