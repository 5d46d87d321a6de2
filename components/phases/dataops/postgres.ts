import { image } from "../../../model/upstream/images";
import { refOf, type KubeObject } from "../../../model/phase/kube-object";
import { has } from "../../../model/phase/parts";
import type { Password } from "../../../model/phase/passwords";
import { allPhases } from "../../../model/phase/registry";
import { sizeOf, type Sizing } from "../../../model/phase/sizes";
import { deployed, versionOfImage, type Program, type Upgrades } from "../../../model/phase/upgrades";
import { fieldAt } from "../../../model/upstream/objects";
import { storageClassOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { CLUSTER, CNPG_API, OPERATOR, passwordOf } from "../../bricks/database";
import { CLUSTER_RBAC, customResource, secretOf, WEBHOOKS } from "../../bricks/manifests";
import { mergeBricks, partOf, type Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { growth, resourcesOf } from "../../bricks/sizes";
import { without } from "../../bricks/upstream";
import { awaitAdmission, waitFor, hasStatus } from "../../bricks/waits";
import { rolledOut } from "../../bricks/workload";
import { ARCHIVER, BARMAN, barmanBackups, barmanPlugin, barmanStore } from "./barman";
import { awaitPassword } from "./tasks";

const { namespace } = CLUSTER;
const HEALTHY = "Cluster in healthy state";

/** That of each of the three instances. */
export const POSTGRES_SIZE: Sizing = {
  service: "postgres",
  defaults: { storage: "5Gi", cpu: "100m", memory: "256Mi", memoryLimit: "1Gi" },
  prod: { storage: "500Gi", cpu: "250m", memory: "512Mi", memoryLimit: "2Gi" },
  claims: () => `${namespace}/${CLUSTER.name}-\\d+`,
};

/** Each is a login role that owns the database of its name. */
function roleNames(): string[] {
  return ["dagster", "pgvector", "marquez", ...allPhases().flatMap(({ databases = [] }) => databases), "cache"];
}

function roleSecret(role: string): KubeObject {
  const metadata = { namespace, name: `pg-role-${role}`, labels: { "cnpg.io/reload": "true" } };
  return secretOf(metadata, { username: role, password: passwordOf(role) }, "kubernetes.io/basic-auth");
}

export function postgresPasswords(): Record<string, Password> {
  return Object.fromEntries(
    roleNames().map((role) => [
      `pg-role-${role}`,
      { opens: `PostgreSQL, as ${role}`, apply: awaitPassword.call({ role, password: passwordOf(role) }) },
    ]),
  );
}

function postgresCluster(topology: Topology): KubeObject {
  const roles = roleNames().map((name) => ({
    name,
    ensure: "present",
    login: true,
    passwordSecret: { name: `pg-role-${name}` },
  }));
  return customResource(CNPG_API, "Cluster", CLUSTER, {
    instances: 3,
    imageName: image(topology, "postgresql"),
    storage: { size: sizeOf(topology, POSTGRES_SIZE).storage, storageClass: storageClassOf(topology) },
    resources: resourcesOf(topology, POSTGRES_SIZE),
    postgresql: {
      extensions: [{ name: "pgvector", image: { reference: image(topology, "pgvector") } }],
      // A commit waits for one replica, and a failover for the one that is sure to have it.
      synchronous: { method: "any", number: 1, failoverQuorum: true },
    },
    managed: { roles },
    ...(has(topology, "barman") && { plugins: [ARCHIVER] }),
  });
}

function databaseOf(name: string): KubeObject {
  const extensions = name === "pgvector" && { extensions: [{ name: "vector" }] };
  return customResource(
    CNPG_API,
    "Database",
    { namespace, name },
    { name, owner: name, cluster: { name: CLUSTER.name }, ...extensions },
  );
}

const SWITCHOVER = "the three instances restart in turn, and the primary's connections are cut once";

export function postgresUpgrades(topology: Topology): Upgrades {
  const cluster = postgresCluster(topology);
  const database: Program = {
    name: "PostgreSQL",
    object: refOf(cluster),
    // One that takes its image from a catalogue says it in its status.
    versionOf: (object) => versionOfImage(fieldAt(object, "spec", "imageName") ?? fieldAt(object, "status", "image")),
    restarts: `${SWITCHOVER}; for a new major version, all stop until the data is converted`,
  };
  return {
    programs: [
      deployed("CloudNativePG", OPERATOR, "cloudnative-pg", SWITCHOVER),
      deployed("the Barman Cloud plugin", BARMAN, "plugin-barman-cloud", SWITCHOVER),
      database,
    ],
    healthy: [rolledOut(OPERATOR), hasStatus(cluster, "phase", HEALTHY)],
  };
}

/** CloudNativePG and its backup plugin. They start while later steps run, and `postgres` waits for them. */
export function postgresOperators(topology: Topology): Brick {
  const namespaces = [OPERATOR.namespace, namespace];
  const operator: Brick = {
    perimeter: { namespaces, crdGroups: ["postgresql.cnpg.io"], labelled: [...CLUSTER_RBAC, ...WEBHOOKS] },
    steps: [
      { kind: "objects", objects: namespaces.flatMap((name) => closedNamespace(topology, name)) },
      { kind: "source", source: "cloudnative-pg", namespace: OPERATOR.namespace, adjust: without("Namespace") },
    ],
    gate: { checks: [rolledOut(OPERATOR)], timeoutSeconds: 300 },
  };
  return mergeBricks(operator, partOf(topology, "barman", barmanPlugin));
}

/** The cluster, with its roles, databases and backups. It ends once the databases exist. */
export function postgres(topology: Topology): Brick {
  const cluster = postgresCluster(topology);
  const databases = roleNames().map(databaseOf);
  const healthy = hasStatus(cluster, "phase", HEALTHY);
  const serving = [healthy, ...databases.map((database) => hasStatus(database, "applied", "true"))];
  const running: Brick = {
    steps: [
      waitFor("postgres-operators", [rolledOut(OPERATOR)]),
      awaitAdmission("postgres-admits", cluster),
      { kind: "objects", objects: roleNames().map(roleSecret) },
      { kind: "objects", objects: [cluster] },
      ...growth(topology, POSTGRES_SIZE),
      // A replica is cloned after a slow checkpoint, which new databases would stretch to minutes.
      waitFor("postgres-instances", [healthy], 900),
      { kind: "objects", objects: databases },
      waitFor("postgres-serving", serving, 900),
    ],
    gate: { checks: serving, timeoutSeconds: 600 },
    extraImages: ["postgresql", "pgvector"].map((id) => image(topology, id)),
  };
  return mergeBricks(partOf(topology, "barman", barmanStore), running, partOf(topology, "barman", barmanBackups));
}
