import { image } from "../../../model/upstream/images";
import type { KubeObject } from "../../../model/phase/kube-object";
import { has } from "../../../model/phase/parts";
import { allPhases } from "../../../model/phase/registry";
import { sizeOf, type Sizing } from "../../../model/phase/sizes";
import { storageClassOf } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { passwordOf } from "../../bricks/database";
import { CLUSTER_RBAC, WEBHOOKS } from "../../bricks/labelled";
import { customResource, secretOf } from "../../bricks/manifests";
import { mergeBricks, partOf, type Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { growth, resourcesOf } from "../../bricks/sizes";
import { without } from "../../bricks/upstream";
import { awaitAdmission, waitFor, hasStatus } from "../../bricks/waits";
import { rolledOut } from "../../bricks/workload";
import { ARCHIVER, barmanBackups, barmanPlugin, barmanStore } from "./barman";
import { CLUSTER, CNPG_API, OPERATOR } from "./postgres-names";

const { namespace } = CLUSTER;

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
  const healthy = hasStatus(cluster, "phase", "Cluster in healthy state");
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
