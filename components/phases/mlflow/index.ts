import path from "node:path";
import { sizeOf, type Sizing } from "../../../model/phase/sizes";
import type { PhaseDefinition } from "../../../model/phase";
import { s3StoreOf } from "../../../model/topology/storage";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { Topology } from "../../../model/topology/types";
import { bucketFor } from "../../bricks/buckets";
import { passwordOf, POSTGRES, waitForDatabase } from "../../bricks/database";
import { exposureOf, type Exposure } from "../../bricks/exposure";
import { flow, pods, toDatabase, toS3, within } from "../../bricks/flows";
import { builtImage, imageBuilds } from "../../bricks/image-builds";
import { secretOf, serviceOf } from "../../bricks/manifests";
import { mergeBricks } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { pythonImage } from "../../bricks/python-image";
import { deploymentOf, rolledOut } from "../../bricks/workload";

const server = { namespace: "mlflow", name: "mlflow" };
const PASSWORD = { secret: "mlflow-pg-auth", key: "postgresql-password" };
const PORT = 5000;
const BUCKET = {
  claim: "mlflow-artifacts",
  bucket: "mlflow-artifacts",
  namespace: "mlflow",
  secret: "mlflow-s3-creds",
};

const SIZE: Sizing = { service: server.name, defaults: { cpu: "100m", memory: "256Mi", memoryLimit: "1536Mi" } };

const recipe = pythonImage("mlflow", path.join(__dirname, "mlflow.lock"), ["mlflow.server", "psycopg2", "boto3"]);

/** It serves the artifacts itself, so its clients need no S3 keys. */
function deployment(topology: Topology, bucketSecret: string, ui: Exposure): KubeObject {
  const { endpoint, region } = s3StoreOf(topology);
  return deploymentOf({
    ...server,
    image: builtImage(recipe).reference,
    uid: 1000,
    labels: { "app.kubernetes.io/name": server.name, "app.kubernetes.io/instance": server.name },
    podLabels: ui.podLabels,
    command: ["mlflow", "server"],
    args: [
      ...["--host=0.0.0.0", `--port=${PORT}`, "--workers=1"],
      `--backend-store-uri=postgresql://mlflow@${POSTGRES.host}:${POSTGRES.port}/mlflow`,
      "--artifacts-destination=s3://$(BUCKET_NAME)",
    ],
    env: {
      HOME: "/tmp",
      USER: server.name,
      // libpq reads it, which keeps it out of the arguments.
      PGPASSWORD: PASSWORD,
      BUCKET_NAME: { secret: bucketSecret, key: "BUCKET_NAME" },
      AWS_ACCESS_KEY_ID: { secret: bucketSecret, key: "ACCESS_KEY_ID" },
      AWS_SECRET_ACCESS_KEY: { secret: bucketSecret, key: "ACCESS_SECRET_KEY" },
      AWS_DEFAULT_REGION: region,
      AWS_REQUEST_CHECKSUM_CALCULATION: "when_required",
      MLFLOW_S3_ENDPOINT_URL: endpoint,
      MLFLOW_DISABLE_TELEMETRY: "true",
    },
    ports: { http: PORT },
    hostPorts: { http: ui.hostPort },
    mounts: { tmp: { path: "/tmp" } },
    probe: { httpGet: { path: "/health", port: "http" } },
    resources: sizeOf(topology, SIZE),
    container: { workingDir: "/tmp" },
    pod: { initContainers: [waitForDatabase(topology)] },
  });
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
  builds: [recipe],
  databases: ["mlflow"],
  takesApplications: ["mlflow"],
  // prettier-ignore
  endpoints: () => [
    { id: "mlflow-tracking", title: "MLflow", purpose: "Experiments and models", layer: "dataops", rank: 18,
      icon: "flask",
      namespace: "mlflow", service: "mlflow", port: 5000, protocol: "http", target: { containerPort: 5000,
      hostPort: 5000, probePath: "/health",
      selector: { "app.kubernetes.io/name": "mlflow", "app.kubernetes.io/instance": "mlflow" } },
      variables: { MLFLOW_TRACKING_URI: "http://{authority}" } },
  ],
  flows: (topology) => [
    within("mlflow"),
    toS3(topology, "mlflow"),
    toDatabase("mlflow"),
    flow("tracking", ["dagster"], pods("mlflow"), PORT),
  ],
  plan(topology) {
    const { namespace, name } = server;
    const [bucket, ui] = [bucketFor(topology, BUCKET), exposureOf(topology, "mlflow-tracking")];
    const objects = [
      secretOf({ namespace, name: PASSWORD.secret }, { [PASSWORD.key]: passwordOf("mlflow") }),
      deployment(topology, bucket.secret.name, ui),
      serviceOf(server, name, { http: PORT }),
      ...ui.objects,
    ];
    return mergeBricks(
      {
        perimeter: { namespaces: [namespace] },
        steps: [
          { kind: "objects", objects: closedNamespace(topology, namespace, ui.hostPort ? "privileged" : "baseline") },
        ],
      },
      bucket,
      imageBuilds(topology, "mlflow"),
      {
        steps: [{ kind: "objects", objects }],
        gate: { checks: [rolledOut(server), ...ui.checks], timeoutSeconds: 600 },
      },
    );
  },
};
