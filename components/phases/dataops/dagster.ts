import type { SourceUse } from "../../../model/phase";
import type { Topology } from "../../../model/topology/types";
import { passwordOf, POSTGRES } from "../../bricks/database";
import { exposureOf } from "../../bricks/exposure";
import { builtImage } from "../../bricks/image-builds";
import { manifest, secretOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { createOnce } from "../../bricks/tasks";
import { resources, rolledOut } from "../../bricks/workload";
import { RECIPES } from "./images";

const namespace = "dagster";
const PASSWORD_SECRET = "dagster-pg-auth";

/** Applications list their code locations here, so it is made once and then left to them. */
const workspace = manifest(
  "ConfigMap",
  { namespace, name: "dagster-workspace" },
  { data: { "workspace.yaml": "load_from: []\n" } },
);

function values(): SourceUse["values"] {
  const { repository, tag } = builtImage(RECIPES.dagster);
  const pod = {
    image: { repository, tag, pullPolicy: "IfNotPresent" },
    resources: resources("100m", "256Mi", "512Mi"),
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
    dagsterWebserver: { ...pod, workspace: { enabled: true, servers: [], externalConfigmap: workspace.metadata.name } },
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
  const running = ["dagster-dagster-webserver", "dagster-daemon"].map((name) => rolledOut({ namespace, name }));
  return {
    perimeter: { namespaces: [namespace] },
    steps: [
      { kind: "objects", objects },
      { kind: "tasks", tasks: [{ name: "dagster-workspace", ...createOnce.call({ object: workspace }) }] },
      { kind: "source", source: "dagster", namespace, values: values() },
    ],
    gate: { checks: [...running, ...ui.checks], timeoutSeconds: 600 },
  };
}
