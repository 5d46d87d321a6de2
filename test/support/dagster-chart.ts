// A stand-in for Dagster's chart, where that is not in the cache. It runs the real programs from the phase's values,
// under the names, labels and paths that upstream's gives them.
import { chartArchive } from "./charts";

const HOME = "/opt/dagster/dagster_home";
const value = (name: string) => `{{ .Values.${name} }}`;

const instance = {
  scheduler: { module: "dagster.core.scheduler", class: "DagsterDaemonScheduler" },
  storage: {
    postgres: {
      postgres_db: {
        username: value("postgresql.postgresqlUsername"),
        password: { env: "DAGSTER_PG_PASSWORD" },
        hostname: value("postgresql.postgresqlHost"),
        db_name: value("postgresql.postgresqlDatabase"),
      },
    },
  },
  run_launcher: {
    module: "dagster_k8s",
    class: "K8sRunLauncher",
    config: {
      job_namespace: value("runLauncher.config.k8sRunLauncher.jobNamespace"),
      service_account_name: "dagster",
      dagster_home: HOME,
      instance_config_map: "dagster-instance",
      postgres_password_secret: value("global.postgresqlSecretName"),
    },
  },
  compute_logs: { module: "dagster.core.storage.noop_compute_log_manager", class: "NoOpComputeLogManager" },
  telemetry: { enabled: false },
};

const labelsOf = (component: string) => ({
  "app.kubernetes.io/name": "dagster",
  "app.kubernetes.io/instance": "dagster",
  component,
});

function deployment(name: string, component: string, key: string, command: string, serving: object = {}) {
  const secretKeyRef = { name: value("global.postgresqlSecretName"), key: "postgresql-password" };
  const container = {
    name: "dagster",
    image: `${value(`${key}.image.repository`)}:${value(`${key}.image.tag`)}`,
    command: ["/bin/bash", "-c", `${command} -w /dagster-workspace/workspace.yaml`],
    env: [
      { name: "DAGSTER_HOME", value: HOME },
      { name: "DAGSTER_PG_PASSWORD", valueFrom: { secretKeyRef } },
    ],
    resources: { limits: { memory: value(`${key}.resources.limits.memory`) } },
    volumeMounts: [
      { name: "instance", mountPath: `${HOME}/dagster.yaml`, subPath: "dagster.yaml" },
      { name: "workspace", mountPath: "/dagster-workspace" },
    ],
    ...serving,
  };
  const ready = `until pg_isready -h ${value("postgresql.postgresqlHost")} -U dagster; do sleep 2; done`;
  const spec = {
    serviceAccountName: "dagster",
    initContainers: [
      { name: "check-db-ready", image: "docker.io/library/postgres:14.6", command: ["sh", "-c", ready] },
    ],
    containers: [container],
    volumes: [
      { name: "instance", configMap: { name: "dagster-instance" } },
      { name: "workspace", configMap: { name: value("dagsterWebserver.workspace.externalConfigmap") } },
    ],
  };
  const labels = labelsOf(component);
  const body = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec: body };
}

const RBAC = "rbac.authorization.k8s.io";
const metadata = { name: "dagster" };
const WEBSERVER = "dagster-dagster-webserver";

const objects = [
  { apiVersion: "v1", kind: "ServiceAccount", metadata },
  {
    apiVersion: `${RBAC}/v1`,
    kind: "Role",
    metadata,
    rules: [
      { apiGroups: ["batch"], resources: ["jobs", "jobs/status"], verbs: ["*"] },
      { apiGroups: [""], resources: ["pods", "pods/log", "events"], verbs: ["get", "list", "watch"] },
    ],
  },
  {
    apiVersion: `${RBAC}/v1`,
    kind: "RoleBinding",
    metadata,
    roleRef: { apiGroup: RBAC, kind: "Role", ...metadata },
    subjects: [{ kind: "ServiceAccount", ...metadata }],
  },
  {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "dagster-instance" },
    data: { "dagster.yaml": JSON.stringify(instance) },
  },
  {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: WEBSERVER },
    spec: { selector: labelsOf("dagster-webserver"), ports: [{ name: "http", port: 80 }] },
  },
  deployment(WEBSERVER, "dagster-webserver", "dagsterWebserver", "dagster-webserver -h 0.0.0.0 -p 80", {
    ports: [{ name: "http", containerPort: 80 }],
    readinessProbe: { httpGet: { path: "/server_info", port: 80 }, periodSeconds: 3, timeoutSeconds: 10 },
  }),
  deployment("dagster-daemon", "dagster-daemon", "dagsterDaemon", "dagster-daemon run"),
];

export function dagsterChart() {
  return chartArchive("dagster", { "templates/all.yaml": objects.map((one) => JSON.stringify(one)).join("\n---\n") });
}
