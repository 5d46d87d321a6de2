// PostgreSQL's backups to S3, by the Barman Cloud plugin.
import type { Check } from "../../../model/phase/checks";
import { refOf, type KubeObject, type ObjectRef } from "../../../model/phase/kube-object";
import { has } from "../../../model/phase/parts";
import { POSTGRES_BACKUP_STORE, retentionOf, s3StoreOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { image } from "../../../model/upstream/images";
import { bucketFor, type Bucket } from "../../bricks/buckets";
import { customResource } from "../../bricks/manifests";
import { mergeBricks, type Brick } from "../../bricks/merge";
import { inTurn, patchedPod, without } from "../../bricks/upstream";
import { waitFor } from "../../bricks/waits";
import { rolledOut } from "../../bricks/workload";
import { CLUSTER, CNPG_API, OPERATOR } from "../../bricks/database";

const PLUGIN = "barman-cloud.cloudnative-pg.io";
const { namespace } = CLUSTER;
const BUCKET = { claim: "cnpg-backups", bucket: "cnpg-backups", namespace, secret: "pg-backup-s3" };

export const BARMAN = { namespace: OPERATOR.namespace, name: "barman-cloud" };
export const ARCHIVER = {
  name: PLUGIN,
  isWALArchiver: true,
  parameters: { barmanObjectName: POSTGRES_BACKUP_STORE.name },
};

function backupStore(topology: Topology, bucket: Bucket): KubeObject {
  const { endpoint, region } = s3StoreOf(topology);
  const { keep } = retentionOf(topology).databaseBackups;
  const { name } = bucket.secret;
  return customResource("barmancloud.cnpg.io/v1", "ObjectStore", POSTGRES_BACKUP_STORE, {
    retentionPolicy: keep,
    configuration: {
      destinationPath: `s3://${bucket.name}/`,
      endpointURL: endpoint,
      s3Credentials: {
        accessKeyId: { name, key: "ACCESS_KEY_ID" },
        secretAccessKey: { name, key: "ACCESS_SECRET_KEY" },
      },
      wal: { compression: "gzip" },
      data: { compression: "gzip" },
    },
    instanceSidecarConfiguration: {
      env: [
        { name: "AWS_DEFAULT_REGION", value: region },
        // Stores other than Amazon's may refuse the checksums that boto3 now adds by default.
        { name: "AWS_REQUEST_CHECKSUM_CALCULATION", value: "when_required" },
        { name: "AWS_RESPONSE_CHECKSUM_VALIDATION", value: "when_required" },
      ],
    },
  });
}

/** The archived WAL is of no use without a base backup, so the first is taken at once. */
function dailyBackup(topology: Topology): KubeObject {
  const { suspended } = retentionOf(topology).databaseBackups;
  return customResource(
    CNPG_API,
    "ScheduledBackup",
    { namespace, name: "pg-daily" },
    {
      schedule: "0 0 2 * * *",
      suspend: suspended,
      immediate: !suspended,
      backupOwnerReference: "self",
      cluster: { name: CLUSTER.name },
      method: "plugin",
      pluginConfiguration: { name: PLUGIN },
    },
  );
}

export function barmanPlugin(topology: Topology): Brick {
  // The manifest in the plugin's repository names its test images.
  const sidecar = { name: "SIDECAR_IMAGE", value: image(topology, "barman-sidecar"), valueFrom: undefined };
  const released = { containers: [{ name: BARMAN.name, image: image(topology, "barman-plugin"), env: [sidecar] }] };
  const adjust = inTurn(without("Secret"), patchedPod(BARMAN.name, released));
  return {
    perimeter: { crdGroups: ["barmancloud.cnpg.io"] },
    steps: [{ kind: "source", source: "barman-cloud", namespace: BARMAN.namespace, adjust }],
    gate: { checks: [rolledOut(BARMAN)], timeoutSeconds: 300 },
    extraImages: [image(topology, "barman-sidecar")],
  };
}

/** Where the cluster archives. It comes before the cluster. */
export function barmanStore(topology: Topology): Brick {
  const bucket = bucketFor(topology, BUCKET);
  return mergeBricks(bucket, {
    steps: [
      waitFor("barman-plugin", [rolledOut(BARMAN)]),
      { kind: "objects", objects: [backupStore(topology, bucket)] },
    ],
  });
}

function lastBackupOf(topology: Topology): { object: ObjectRef; path: string[] } {
  return {
    object: refOf(backupStore(topology, bucketFor(topology, BUCKET))),
    path: ["status", "serverRecoveryWindow", CLUSTER.name, "lastSuccessfulBackupTime"],
  };
}

/** One daily backup may be late, but not two. None ends while the WAL is not archived. */
export function barmanAge(topology: Topology): Check[] {
  const { suspended } = retentionOf(topology).databaseBackups;
  return suspended || !has(topology, "barman") ? [] : [{ kind: "recent", ...lastBackupOf(topology), hours: 48 }];
}

/** The schedule, which comes once the cluster serves. The gate holds only when there is a backup to restore. */
export function barmanBackups(topology: Topology): Brick {
  const archiving: Check = {
    kind: "condition",
    object: { resource: "cluster.postgresql.cnpg.io", ...CLUSTER },
    type: "ContinuousArchiving",
  };
  const restorable: Check = { kind: "field", ...lastBackupOf(topology) };
  const { suspended } = retentionOf(topology).databaseBackups;
  return {
    steps: [{ kind: "objects", objects: [dailyBackup(topology)] }],
    gate: { checks: suspended ? [archiving] : [archiving, restorable], timeoutSeconds: 600 },
  };
}
