import { resourceOf, type KubeObject } from "../../model/phase/kube-object";
import type { Step } from "../../model/phase";
import { generatedSecret, taskOutput } from "../../model/phase/placeholders";
import { CEPH_BUCKET_CLASS, CEPH_NAMESPACE, retentionOf, S3_STORES } from "../../model/topology/storage";
import type { Topology } from "../../model/topology/types";
import { secretOf, type Named } from "./manifests";
import type { Brick } from "./merge";
import { dropBucket, makeBucket, readValue } from "./tasks";
import { rolledOut } from "./workload";
import { hasStatus } from "./waits";

export const SEAWEEDFS_KEYS = {
  accessKey: generatedSecret("seaweedfs-access-key"),
  secretKey: generatedSecret("seaweedfs-secret-key"),
};

/** One bucket each, since a Ceph claim gives exactly one. `bucket` is its name on SeaweedFS; Ceph generates its own. */
interface BucketConsumer extends Readonly<Record<"claim" | "bucket" | "namespace" | "secret", string>> {
  /** Its objects may be deleted for their age alone. */
  readonly expires?: true;
}

export interface Bucket extends Brick {
  /** On Ceph, a placeholder that later steps of the same phase may hold. Chart values should read BUCKET_NAME instead. */
  readonly name: string;
  /** Holds ACCESS_KEY_ID, ACCESS_SECRET_KEY and BUCKET_NAME. */
  readonly secret: Named;
}

const TIMEOUT_SECONDS = 300;

function credentialsStep(secret: Named, name: string, keys: typeof SEAWEEDFS_KEYS): Step {
  const data = { ACCESS_KEY_ID: keys.accessKey, ACCESS_SECRET_KEY: keys.secretKey, BUCKET_NAME: name };
  return { kind: "objects", objects: [secretOf(secret, data)] };
}

function expiryOf(topology: Topology): object | undefined {
  const { bucketExpiryDays: days } = retentionOf(topology);
  const rule = { ID: "expiry", Status: "Enabled", Prefix: "", Expiration: { Days: days } };
  return days ? { additionalConfig: { bucketLifecycle: JSON.stringify({ Rules: [rule] }) } } : undefined;
}

function cephBucket(topology: Topology, { claim: claimName, expires }: BucketConsumer, secret: Named): Bucket {
  const claim: KubeObject = {
    apiVersion: "objectbucket.io/v1alpha1",
    kind: "ObjectBucketClaim",
    metadata: { namespace: CEPH_NAMESPACE, name: claimName },
    spec: { generateBucketName: claimName, storageClassName: CEPH_BUCKET_CLASS, ...(expires && expiryOf(topology)) },
  };
  const bound = hasStatus(claim, "phase", "Bound");
  const values = [
    { name: `${claimName}-name`, resource: "configmap", key: "BUCKET_NAME" },
    { name: `${claimName}-access-key`, resource: "secret", key: "AWS_ACCESS_KEY_ID" },
    { name: `${claimName}-secret-key`, resource: "secret", key: "AWS_SECRET_ACCESS_KEY" },
  ];
  const tasks = values.map(({ name, resource, key }) => ({
    name,
    ...readValue.call({ object: { resource, namespace: CEPH_NAMESPACE, name: claimName }, key }),
    secretOutput: true,
  }));
  const [name = "", accessKey = "", secretKey = ""] = values.map((value) => taskOutput(value.name));
  return {
    name,
    secret,
    perimeter: { labelled: [{ resource: resourceOf(claim), namespace: CEPH_NAMESPACE }] },
    steps: [
      { kind: "objects", objects: [claim] },
      { kind: "wait", name: `${claimName}-bound`, checks: [bound], timeoutSeconds: TIMEOUT_SECONDS },
      { kind: "tasks", tasks },
      credentialsStep(secret, name, { accessKey, secretKey }),
    ],
    gate: { checks: [bound], timeoutSeconds: TIMEOUT_SECONDS },
  };
}

function seaweedBucket(name: string, secret: Named): Bucket {
  const { namespace, service } = S3_STORES["local-path"];
  const serving = rolledOut({ namespace, name: service });
  return {
    name,
    secret,
    steps: [
      { kind: "wait", name: `${name}-store`, checks: [serving], timeoutSeconds: TIMEOUT_SECONDS },
      { kind: "tasks", tasks: [{ name: `${name}-bucket`, ...makeBucket.call({ name }, dropBucket) }] },
      credentialsStep(secret, name, SEAWEEDFS_KEYS),
    ],
  };
}

/** A consumer's bucket and credentials. Merge it after the step that creates the consumer's namespace. */
export function bucketFor(topology: Topology, consumer: BucketConsumer): Bucket {
  const credentials = { namespace: consumer.namespace, name: consumer.secret };
  return topology.storage.backend === "ceph"
    ? cephBucket(topology, consumer, credentials)
    : seaweedBucket(consumer.bucket, credentials);
}
