import path from "node:path";
import { packageRoot } from "../../../adapters/system/project";
import { PROXY_LOGIN } from "../../../model/contract/proxy";
import { sizeOf, type Sizing } from "../../../model/phase/sizes";
import type { PhaseDefinition, PhasePlan } from "../../../model/phase";
import type { Recipe } from "../../../model/phase/recipes";
import { deployed, type Upgrades } from "../../../model/phase/upgrades";
import { DEFAULT_DOMAIN } from "../../../model/topology/tuning";
import { s3StoreOf } from "../../../model/topology/storage";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { Topology } from "../../../model/topology/types";
import { bucketFor } from "../../bricks/buckets";
import { passwordOf, POSTGRES, waitForDatabase } from "../../bricks/database";
import { exposureOf } from "../../bricks/exposure";
import { flow, pods, toDatabase, toS3, within } from "../../bricks/flows";
import { builtImage, imageBuilds, pythonImage } from "../../bricks/image-builds";
import { secretOf, serviceOf } from "../../bricks/manifests";
import { mergeBricks } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { deploymentOf, podOf, rolledOut, type Container } from "../../bricks/workload";

const server = { namespace: "mlflow", name: "mlflow" };
const PASSWORD = { secret: "mlflow-pg-auth", key: "postgresql-password" };
const PORT = 5000;
const DATABASE = `postgresql://mlflow@${POSTGRES.host}:${POSTGRES.port}/mlflow`;
const BUCKET = {
  claim: "mlflow-artifacts",
  bucket: "mlflow-artifacts",
  namespace: "mlflow",
  secret: "mlflow-s3-creds",
};

const SIZE: Sizing = { service: server.name, defaults: { cpu: "100m", memory: "256Mi", memoryLimit: "1536Mi" } };

const recipeOf = (lock: string): Recipe =>
  pythonImage("mlflow", path.join(packageRoot, "components/phases/mlflow", lock), [
    "mlflow.server",
    "psycopg2",
    "boto3",
  ]);

const CURRENT = recipeOf("mlflow-3.19.lock");
/** What a stack of 0.2.0 runs until it is upgraded. */
export const EARLIER = recipeOf("mlflow.lock");

/** A caller in the cluster, the proxy, a port forward, or the site's own ingress. */
function allowedHosts({ network, tuning, portalAccessHost }: Topology): string[] {
  const service = `${server.name}.${server.namespace}`;
  const domains = [DEFAULT_DOMAIN, tuning.clusterDomain ?? []].flat().map((domain) => `${service}.svc.${domain}`);
  const names = [server.name, service, `${service}.svc`, ...domains, "localhost", "127.0.0.1", portalAccessHost ?? []];
  // MLflow takes such a pattern for addresses alone.
  const addresses = [network.podCidr, network.serviceCidr].map((range) => range.replace(/\..*/, ".*"));
  return [...new Set([...names.flat().flatMap((name) => [name, `${name}:*`]), ...addresses])];
}

/** It serves the artifacts itself, so its clients need no S3 keys. */
function deployment(topology: Topology, recipe: Recipe, bucketSecret: string): KubeObject {
  const { endpoint, region } = s3StoreOf(topology);
  const { portalAccessHost: host } = topology;
  const program = {
    ...server,
    image: builtImage(recipe).reference,
    uid: 1000,
    mounts: { tmp: { path: "/tmp" } },
    resources: sizeOf(topology, SIZE),
    container: { workingDir: "/tmp" },
  };
  // libpq reads the password, which keeps it out of the arguments.
  const env = { HOME: "/tmp", USER: server.name, PGPASSWORD: PASSWORD, MLFLOW_DISABLE_TELEMETRY: "true" };
  // It is one transaction. The earlier release would fail here on an empty database.
  const migration = podOf({ ...program, name: "migrate", command: ["mlflow", "db", "upgrade", DATABASE], env });
  return deploymentOf({
    ...program,
    labels: { "app.kubernetes.io/name": server.name, "app.kubernetes.io/instance": server.name },
    command: ["mlflow", "server"],
    args: [
      ...["--host=0.0.0.0", `--port=${PORT}`, "--workers=1"],
      ...[`--backend-store-uri=${DATABASE}`, "--artifacts-destination=s3://$(BUCKET_NAME)"],
    ],
    env: {
      ...env,
      BUCKET_NAME: { secret: bucketSecret, key: "BUCKET_NAME" },
      AWS_ACCESS_KEY_ID: { secret: bucketSecret, key: "ACCESS_KEY_ID" },
      AWS_SECRET_ACCESS_KEY: { secret: bucketSecret, key: "ACCESS_SECRET_KEY" },
      AWS_DEFAULT_REGION: region,
      AWS_REQUEST_CHECKSUM_CALCULATION: "when_required",
      MLFLOW_S3_ENDPOINT_URL: endpoint,
      MLFLOW_SERVER_ALLOWED_HOSTS: allowedHosts(topology).join(),
      ...(host && { MLFLOW_SERVER_CORS_ALLOWED_ORIGINS: `http://${host},https://${host}` }),
      // Both call models on the internet, to which it has no flow. The gateway would keep keys under a default passphrase.
      MLFLOW_ENABLE_AI_GATEWAY: "false",
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false",
    },
    ports: { http: PORT },
    probe: { httpGet: { path: "/health", port: "http" } },
    // No server may write while the next one migrates.
    runsAlone: recipe === CURRENT,
    pod: {
      initContainers: [waitForDatabase(topology), ...(recipe === CURRENT ? (migration.containers as Container[]) : [])],
    },
  });
}

function planOf(topology: Topology, recipe: Recipe): PhasePlan {
  const { namespace, name } = server;
  const [bucket, ui] = [bucketFor(topology, BUCKET), exposureOf(topology, "mlflow-tracking")];
  const objects = [
    secretOf({ namespace, name: PASSWORD.secret }, { [PASSWORD.key]: passwordOf("mlflow") }),
    deployment(topology, recipe, bucket.secret.name),
    serviceOf(server, name, { http: PORT }),
    ...ui.objects,
  ];
  return mergeBricks(
    {
      perimeter: { namespaces: [namespace] },
      steps: [{ kind: "objects", objects: closedNamespace(topology, namespace, ui.podSecurity) }],
    },
    bucket,
    imageBuilds(topology, "mlflow", [recipe]),
    {
      steps: [{ kind: "objects", objects }],
      gate: { checks: [rolledOut(server), ...ui.checks], timeoutSeconds: 600 },
      // A site's bundle is made without asking which version runs.
      ...(topology.site.mirror && { wheels: [EARLIER.wheels ?? []] }),
    },
  );
}

function upgradesOf(topology: Topology): Upgrades {
  const program = deployed("MLflow", server, "mlflow", "the tracking server stops, and its database is migrated");
  return {
    // The rest of a tag is a hash of the recipe.
    programs: [{ ...program, versionOf: (object) => program.versionOf(object)?.replace(/[-@].*/, "") }],
    healthy: [rolledOut(server)],
    planAt: (version) => (version === EARLIER.version ? planOf(topology, EARLIER) : undefined),
  };
}

export const phase: PhaseDefinition = {
  name: "mlflow",
  level: "Run",
  // Upstream's own, which a project's phase may run.
  images: {
    "mlflow-base":
      "ghcr.io/mlflow/mlflow:v3.4.0@sha256:9c9e24a3fc24a0e9dcc5ba1daa9ebfc59e01b0a23b6eb89a4fdf25b84ad5347c",
  },
  sizes: [SIZE],
  builds: [CURRENT],
  databases: ["mlflow"],
  takesApplications: ["mlflow"],
  // prettier-ignore
  endpoints: () => [
    { id: "mlflow-tracking", title: "MLflow", purpose: "Experiments and models", layer: "dataops", rank: 18,
      icon: "flask",
      namespace: "mlflow", service: "mlflow", port: 5000, protocol: "http", target: { containerPort: 5000,
      hostPort: 5000, probePath: "/health", checksHost: true,
      selector: { "app.kubernetes.io/name": "mlflow", "app.kubernetes.io/instance": "mlflow" } },
      variables: { MLFLOW_TRACKING_URI: "http://{authority}" },
      loginVariables: { MLFLOW_TRACKING_USERNAME: PROXY_LOGIN, MLFLOW_TRACKING_PASSWORD: "{password}" } },
  ],
  flows: (topology) => [
    within("mlflow"),
    toS3(topology, "mlflow"),
    toDatabase("mlflow"),
    flow("tracking", ["dagster"], pods("mlflow"), PORT),
  ],
  upgrades: upgradesOf,
  plan: (topology) => planOf(topology, CURRENT),
};
