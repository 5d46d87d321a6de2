import { image } from "../../../model/upstream/images";
import type { KubeObject } from "../../../model/phase/kube-object";
import { allPhases } from "../../../model/phase/registry";
import { retentionOf, s3StoreOf, storageClassOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { bucketFor, type Bucket } from "../../bricks/buckets";
import { passwordOf } from "../../bricks/database";
import { CLUSTER_RBAC, WEBHOOKS } from "../../bricks/labelled";
import { customResource, secretOf } from "../../bricks/manifests";
import { mergeBricks, type Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { inTurn, patchedPod, without } from "../../bricks/upstream";
import { awaitAdmission, hasCondition, waitFor, hasStatus } from "../../bricks/waits";
import { rolledOut } from "../../bricks/workload";

const API = "postgresql.cnpg.io/v1";
const PLUGIN = "barman-cloud.cloudnative-pg.io";
const OPERATOR_NAMESPACE = "cnpg-system";
const namespace = "postgres";
const CLUSTER = "pg";
const BACKUP_STORE = "pg-backup";
const BUCKET = { claim: "cnpg-backups", bucket: "cnpg-backups", namespace, secret: "pg-backup-s3" };

/** Each is a login role that owns the database of its name. */
function roleNames(): string[] {
  return ["dagster", "pgvector", "marquez", ...allPhases().flatMap(({ databases = [] }) => databases), "cache"];
}

function roleSecret(role: string): KubeObject {
  const metadata = { namespace, name: `pg-role-${role}`, labels: { "cnpg.io/reload": "true" } };
  return secretOf(metadata, { username: role, password: passwordOf(role) }, "kubernetes.io/basic-auth");
}

function postgresCluster(topology: Topology): KubeObject {
  const roles = roleNames().map((name) => ({
    name,
    ensure: "present",
    login: true,
    passwordSecret: { name: `pg-role-${name}` },
  }));
  return customResource(
    API,
    "Cluster",
    { namespace, name: CLUSTER },
    {
      instances: 3,
      imageName: image(topology, "postgresql"),
      storage: { size: "5Gi", storageClass: storageClassOf(topology) },
      postgresql: { extensions: [{ name: "pgvector", image: { reference: image(topology, "pgvector") } }] },
      managed: { roles },
      plugins: [{ name: PLUGIN, isWALArchiver: true, parameters: { barmanObjectName: BACKUP_STORE } }],
    },
  );
}

function databaseOf(name: string): KubeObject {
  const extensions = name === "pgvector" && { extensions: [{ name: "vector", version: "0.8.2" }] };
  return customResource(
    API,
    "Database",
    { namespace, name },
    { name, owner: name, cluster: { name: CLUSTER }, ...extensions },
  );
}

function backupStore(topology: Topology, bucket: Bucket): KubeObject {
  const { endpoint, region } = s3StoreOf(topology);
  const { keep } = retentionOf(topology).databaseBackups;
  const { name } = bucket.secret;
  return customResource(
    "barmancloud.cnpg.io/v1",
    "ObjectStore",
    { namespace, name: BACKUP_STORE },
    {
      ...(keep && { retentionPolicy: keep }),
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
    },
  );
}

/** The archived WAL is of no use without a base backup, so the first is taken at once. */
function dailyBackup(topology: Topology): KubeObject {
  const { suspended } = retentionOf(topology).databaseBackups;
  return customResource(
    API,
    "ScheduledBackup",
    { namespace, name: "pg-daily" },
    {
      schedule: "0 0 2 * * *",
      suspend: suspended,
      immediate: !suspended,
      backupOwnerReference: "self",
      cluster: { name: CLUSTER },
      method: "plugin",
      pluginConfiguration: { name: PLUGIN },
    },
  );
}

const operatorsRunning = ["cnpg-controller-manager", "barman-cloud"].map((name) =>
  rolledOut({ namespace: OPERATOR_NAMESPACE, name }),
);

/** CloudNativePG and its backup plugin. They start while later steps run, and `postgres` waits for them. */
export function postgresOperators(topology: Topology): Brick {
  // The manifest in the plugin's repository names its test images.
  const sidecar = { name: "SIDECAR_IMAGE", value: image(topology, "barman-sidecar"), valueFrom: undefined };
  const released = { containers: [{ name: "barman-cloud", image: image(topology, "barman-plugin"), env: [sidecar] }] };
  const adjustPlugin = inTurn(without("Secret"), patchedPod("barman-cloud", released));
  return {
    perimeter: {
      namespaces: [OPERATOR_NAMESPACE, namespace],
      crdGroups: ["postgresql.cnpg.io", "barmancloud.cnpg.io"],
      labelled: [...CLUSTER_RBAC, ...WEBHOOKS],
    },
    steps: [
      { kind: "objects", objects: [OPERATOR_NAMESPACE, namespace].flatMap((name) => closedNamespace(topology, name)) },
      { kind: "source", source: "cloudnative-pg", namespace: OPERATOR_NAMESPACE, adjust: without("Namespace") },
      { kind: "source", source: "barman-cloud", namespace: OPERATOR_NAMESPACE, adjust: adjustPlugin },
    ],
    gate: { checks: operatorsRunning, timeoutSeconds: 300 },
  };
}

/** The cluster, with its roles, databases and backups. It ends once the databases exist. */
export function postgres(topology: Topology): Brick {
  const bucket = bucketFor(topology, BUCKET);
  const cluster = postgresCluster(topology);
  const databases = roleNames().map(databaseOf);
  const serving = [
    hasStatus(cluster, "phase", "Cluster in healthy state"),
    ...databases.map((database) => hasStatus(database, "applied", "true")),
  ];
  return mergeBricks(bucket, {
    steps: [
      waitFor("postgres-operators", operatorsRunning),
      awaitAdmission("postgres-admits", cluster),
      { kind: "objects", objects: [...roleNames().map(roleSecret), backupStore(topology, bucket)] },
      { kind: "objects", objects: [cluster, ...databases] },
      waitFor("postgres-serving", serving, 900),
      { kind: "objects", objects: [dailyBackup(topology)] },
    ],
    gate: { checks: [...serving, hasCondition(cluster, "ContinuousArchiving")], timeoutSeconds: 600 },
    extraImages: (["postgresql", "pgvector", "barman-sidecar"] as const).map((id) => image(topology, id)),
  });
}
