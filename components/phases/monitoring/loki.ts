import type { SourceUse } from "../../../model/phase";
import { retentionOf, s3StoreOf, storageClassOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { bucketFor } from "../../bricks/buckets";
import { CLUSTER_RBAC } from "../../bricks/manifests";
import { mergeBricks, type Brick } from "../../bricks/merge";
import { MONITORING_NAMESPACE } from "../../bricks/monitors";
import { resourcesOf } from "../../bricks/sizes";
import type { Sizing } from "../../../model/phase/sizes";
import { resources, rolledOut } from "../../bricks/workload";

export const LOKI_URL = `http://loki.${MONITORING_NAMESPACE}:3100`;

const namespace = MONITORING_NAMESPACE;
const BUCKET = {
  claim: "loki-buckets",
  bucket: "loki-chunks",
  namespace,
  secret: "loki-s3-creds",
  expires: true,
} as const;
const off = { enabled: false };

export const LOKI_SIZE: Sizing = {
  service: "loki",
  part: "loki",
  defaults: { storage: "5Gi", cpu: "50m", memory: "128Mi", memoryLimit: "512Mi" },
  claims: () => `${namespace}/storage-loki-\\d+`,
  templated: true,
};

/** Loki fills in each `${NAME}` from the bucket's Secret: Ceph names a bucket only when it makes it. */
function lokiValues(topology: Topology, secret: string): SourceUse["values"] {
  const { endpoint, region } = s3StoreOf(topology);
  const keys = { accessKeyId: "${ACCESS_KEY_ID}", secretAccessKey: "${ACCESS_SECRET_KEY}" };
  const schema = { from: "2024-04-01", store: "tsdb", object_store: "s3", schema: "v13" };
  return {
    deploymentMode: "SingleBinary",
    loki: {
      auth_enabled: false,
      commonConfig: { replication_factor: 1 },
      schemaConfig: { configs: [{ ...schema, index: { prefix: "index_", period: "24h" } }] },
      storage: {
        type: "s3",
        bucketNames: { chunks: "${BUCKET_NAME}", ruler: "${BUCKET_NAME}" },
        s3: { endpoint, region, ...keys, s3ForcePathStyle: true, insecure: true },
      },
      limits_config: { retention_period: retentionOf(topology).loki },
      compactor: { retention_enabled: true, delete_request_store: "s3" },
    },
    // Its rules sidecar could otherwise read every Secret of the cluster.
    rbac: { namespaced: true },
    singleBinary: {
      replicas: 1,
      extraArgs: ["-config.expand-env=true"],
      extraEnvFrom: [{ secretRef: { name: secret } }],
      // The template can't change in place, so it keeps the default and the claim is grown.
      persistence: { size: LOKI_SIZE.defaults.storage, storageClass: storageClassOf(topology) },
      resources: resourcesOf(topology, LOKI_SIZE),
    },
    ...Object.fromEntries(["read", "write", "backend"].map((part) => [part, { replicas: 0 }])),
    ...Object.fromEntries(["chunksCache", "resultsCache", "gateway", "lokiCanary", "test"].map((part) => [part, off])),
  };
}

const promtailValues = {
  config: { clients: [{ url: `${LOKI_URL}/loki/api/v1/push` }] },
  resources: resources("25m", "64Mi", "128Mi"),
};

/** Loki on its bucket, and Promtail, which ships it every pod's log. */
export function logs(topology: Topology): Brick {
  const bucket = bucketFor(topology, BUCKET);
  return mergeBricks(bucket, {
    perimeter: { labelled: CLUSTER_RBAC },
    steps: [
      { kind: "source", source: "loki", namespace, values: lokiValues(topology, bucket.secret.name) },
      { kind: "source", source: "promtail", namespace, values: promtailValues },
    ],
    gate: {
      checks: [
        rolledOut({ namespace, name: "loki" }, "statefulset.apps"),
        rolledOut({ namespace, name: "promtail" }, "daemonset.apps"),
      ],
      timeoutSeconds: 600,
    },
  });
}
