import type { SourceUse } from "../../../model/phase";
import { retentionOf, s3StoreOf, storageClassOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { bucketFor } from "../../bricks/buckets";
import { CLUSTER_RBAC } from "../../bricks/manifests";
import { mergeBricks, type Brick } from "../../bricks/merge";
import { MONITORING_NAMESPACE } from "../../bricks/monitors";
import { resourcesOf } from "../../bricks/sizes";
import type { Sizing } from "../../../model/phase/sizes";
import { rolledOut } from "../../bricks/workload";
import { LOG_LABELS } from "./collector-config";
import { logShipper } from "./log-shipper";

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
      limits_config: {
        retention_period: retentionOf(topology).loki,
        // OTLP needs it, and it needs the schema v13.
        allow_structured_metadata: true,
        otlp_config: {
          resource_attributes: { attributes_config: [{ action: "index_label", attributes: LOG_LABELS }] },
        },
      },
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

/** Loki on its bucket, and the shipper that sends it every pod's log. */
export function logs(topology: Topology): Brick {
  const bucket = bucketFor(topology, BUCKET);
  const gate = { checks: [rolledOut({ namespace, name: "loki" }, "statefulset.apps")], timeoutSeconds: 600 };
  const loki: Brick = {
    perimeter: { labelled: CLUSTER_RBAC },
    steps: [
      { kind: "source", source: "loki", namespace, values: lokiValues(topology, bucket.secret.name) },
      // A Loki that still ran on older settings would store the shipper's lines without their labels.
      { kind: "wait", name: "loki-serves", ...gate },
    ],
    gate,
  };
  return mergeBricks(bucket, loki, logShipper(topology, LOKI_URL));
}
