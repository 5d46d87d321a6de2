import type { SourceUse } from "../../../model/phase";
import type { Topology } from "../../../model/topology/types";
import { passwordOf, POSTGRES } from "../../bricks/database";
import { exposureOf } from "../../bricks/exposure";
import { builtImage } from "../../bricks/image-builds";
import { secretOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { createOnce } from "../../bricks/tasks";
import { rolledOut } from "../../bricks/workload";
import { resourcesOf } from "../../bricks/sizes";
import type { Sizing } from "../../../model/phase/sizes";
import { RECIPES } from "./images";
import { WORKSPACE, WORKSPACE_READERS, workspaceReconciler } from "./workspace";

const namespace = "dagster";
const PASSWORD_SECRET = "dagster-pg-auth";

/** That of the web server, and of the daemon. */
export const DAGSTER_SIZE: Sizing = {
  service: "dagster",
  defaults: { cpu: "100m", memory: "256Mi", memoryLimit: "512Mi" },
};

function values(topology: Topology): SourceUse["values"] {
  const { repository, tag } = builtImage(RECIPES.dagster);
  const pod = {
    image: { repository, tag, pullPolicy: "IfNotPresent" },
    resources: resourcesOf(topology, DAGSTER_SIZE),
  };
  return {
    global: { postgresqlSecretName: PASSWORD_SECRET },
    generatePostgresqlPasswordSecret: false,
    generateCeleryConfigSecret: false,
    postgresql: {
      enabled: false,
      postgresqlHost: POSTGRES.host,
      postgresqlUsername: "dagster",
      postgresqlDatabase: "dagster",
    },
    // Enabled without its subchart, it gives both pods the workspace and deploys no code.
    "dagster-user-deployments": { enabled: true, enableSubchart: false, deployments: [] },
    dagsterWebserver: { ...pod, workspace: { enabled: true, servers: [], externalConfigmap: WORKSPACE.metadata.name } },
    dagsterDaemon: pod,
    runLauncher: { type: "K8sRunLauncher", config: { k8sRunLauncher: { jobNamespace: namespace } } },
    telemetry: { enabled: false },
  };
}

export function dagster(topology: Topology): Brick {
  const ui = exposureOf(topology, "dagster-webserver");
  const objects = [
    ...closedNamespace(topology, namespace),
    secretOf({ namespace, name: PASSWORD_SECRET }, { "postgresql-password": passwordOf("dagster") }),
    secretOf({ namespace, name: "pgvector-pg-auth" }, { username: "pgvector", password: passwordOf("pgvector") }),
    ...ui.objects,
  ];
  const running = WORKSPACE_READERS.map((name) => rolledOut({ namespace, name }));
  return {
    perimeter: { namespaces: [namespace] },
    steps: [
      { kind: "objects", objects },
      { kind: "tasks", tasks: [{ name: "dagster-workspace", ...createOnce.call({ object: WORKSPACE }) }] },
      { kind: "source", source: "dagster", namespace, values: values(topology) },
      { kind: "objects", objects: workspaceReconciler() },
    ],
    gate: { checks: [...running, ...ui.checks], timeoutSeconds: 600 },
  };
}
