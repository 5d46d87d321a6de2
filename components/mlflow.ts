import type { PhaseDefinition } from "../model/phase";
import { s3StoreOf } from "../model/storage";
import type { KubeObject } from "../model/kube-object";
import type { Topology } from "../model/topology/types";
import { bucketFor } from "./bricks/buckets";
import { exposureOf, type Exposure } from "./bricks/exposure";
import { builtImage, imageBuilds } from "./bricks/image-builds";
import { secretOf, serviceOf } from "./bricks/manifests";
import { mergeBricks } from "./bricks/merge";
import { closedNamespace } from "./bricks/network-policy";
import { passwordOf, POSTGRES, waitForDatabase } from "./bricks/postgres";
import { deploymentOf, rolledOut } from "./bricks/workload";

const server = { namespace: "mlflow", name: "mlflow" };
const PASSWORD = { secret: "mlflow-pg-auth", key: "postgresql-password" };
const PORT = 5000;

/** It serves the artifacts itself, so its clients need no S3 keys. */
function deployment(topology: Topology, bucketSecret: string, ui: Exposure): KubeObject {
  const { endpoint, region } = s3StoreOf(topology);
  return deploymentOf({
    ...server,
    image: builtImage("mlflow").reference,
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
    resources: { cpu: "100m", memory: "256Mi", memoryLimit: "768Mi" },
    container: { workingDir: "/tmp" },
    pod: { initContainers: [waitForDatabase(topology)] },
  });
}

export const phase: PhaseDefinition = {
  name: "mlflow",
  plan(topology) {
    const { namespace, name } = server;
    const [bucket, ui] = [bucketFor(topology, "mlflow"), exposureOf(topology, "mlflow-tracking")];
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
