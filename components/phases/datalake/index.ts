import { refOf, type KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import { CEPH_BUCKET_CLASS, reclaimPolicyOf, S3_STORES } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { CEPH_API, ERASURE_CODED, REPLICATED } from "../../bricks/ceph-pools";
import { customResource, labelledIn, manifest } from "../../bricks/manifests";
import { hasStatus } from "../../bricks/waits";
import { resources, rolledOut } from "../../bricks/workload";

const { namespace, service, port } = S3_STORES.ceph;
const name = "datalake";

function storeOf(topology: Topology): KubeObject {
  return customResource(
    CEPH_API,
    "CephObjectStore",
    { namespace, name },
    {
      metadataPool: REPLICATED,
      dataPool: ERASURE_CODED,
      ...(reclaimPolicyOf(topology) === "Retain" && { preservePoolsOnDelete: true }),
      gateway: { port, instances: 3, resources: resources("100m", "256Mi", "2Gi") },
    },
  );
}

function bucketClassOf(topology: Topology): KubeObject {
  return manifest(
    "StorageClass",
    { name: CEPH_BUCKET_CLASS },
    {
      provisioner: `${namespace}.ceph.rook.io/bucket`,
      reclaimPolicy: reclaimPolicyOf(topology),
      parameters: { objectStoreName: name, objectStoreNamespace: namespace },
    },
  );
}

export const phase: PhaseDefinition = {
  name,
  level: "API",
  // prettier-ignore
  endpoints: () => [
    { id: "s3-datalake-ceph", title: "S3 (Ceph)", purpose: "Object storage", rank: 5, backend: "ceph",
      namespace: "rook-ceph", service: "rook-ceph-rgw-datalake", port: 80, protocol: "http",
      auth: { kind: "bucket-keys" } },
  ],
  plan(topology) {
    const [store, bucketClass] = [storeOf(topology), bucketClassOf(topology)];
    return {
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
    };
  },
};
