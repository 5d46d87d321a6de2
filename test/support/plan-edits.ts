// Edits to an add-on's manifests and to its live objects. Each has objects of its own, which bear its name.
export const NAMESPACE = "edits";

export interface Dice {
  word(): string;
  /** A value that no output may hold. */
  secret(): string;
}

export interface Edit {
  objects: any[];
  /** Changes `objects` in place. */
  declare?(objects: any[]): void;
  /** The arguments of each kubectl command that someone runs by hand. */
  byHand?: string[][];
  restarts?: boolean;
  /** The paths that the plan must show as kept. */
  keeps?: string[];
  /** Who the plan must name. */
  author?: string;
}

const MAIN = "spec.template.spec.containers[main]";
const RBAC = "rbac.authorization.k8s.io";

const object = (apiVersion: string, kind: string, name: string, body: object) => ({
  apiVersion,
  kind,
  metadata: { name, labels: { team: "a" } },
  ...body,
});
const config = (name: string, data: object, rest = {}) => object("v1", "ConfigMap", name, { data, ...rest });
const secret = (name: string, stringData: object) => object("v1", "Secret", name, { stringData });
const service = (name: string) =>
  object("v1", "Service", name, { spec: { ports: [{ name: "http", port: 80, targetPort: 8080 }] } });
const binding = (name: string) =>
  object(`${RBAC}/v1`, "RoleBinding", name, {
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "edit" },
    subjects: [{ apiGroup: RBAC, kind: "Group", name: "auditors" }],
  });

export function workload(name: string, container: object = {}, pod: object = {}, kind = "Deployment"): any {
  const main = { name: "main", image: "busybox:1.37", command: ["sleep", "86400"], ...container };
  const spec = { terminationGracePeriodSeconds: 0, containers: [main], ...pod };
  const template = { metadata: { labels: { app: name } }, spec };
  const own = kind === "DaemonSet" ? {} : { replicas: 1 };
  return object("apps/v1", kind, name, { spec: { ...own, selector: { matchLabels: { app: name } }, template } });
}

const mainOf = (one: any) => one.spec.template.spec.containers[0];
const env = (values: object) => ({ env: Object.entries(values).map(([name, value]) => ({ name, value })) });
const readsKey = (name: string, key: string) => ({ env: [{ name: "A", valueFrom: { secretKeyRef: { name, key } } }] });
const mounting = (name: string, source: object, kind?: string) =>
  workload(name, { volumeMounts: [{ name: "in", mountPath: "/in" }] }, { volumes: [{ name: "in", ...source }] }, kind);
const patch = (target: string, body: object) => ["patch", target, "--type=merge", "-p", JSON.stringify(body)];
const lines = (middle: string) => [..."abcdef", middle, ..."ghijkl"].map((one) => `${one} = 1\n`).join("");

export const EDITS: Record<string, (name: string, dice: Dice) => Edit> = {
  image: (name) => ({
    objects: [workload(name)],
    declare: ([it]) => (mainOf(it).image = "docker.io/library/busybox:1.37"),
    restarts: true,
  }),
  variables: (name, { word }) => ({
    objects: [workload(name, env({ STAYS: word(), CHANGES: word(), GOES: word() }))],
    declare: ([it]) => mainOf(it).env.splice(1, 2, ...env({ CHANGES: word(), COMES: word() }).env),
    restarts: true,
  }),
  "variables-reordered": (name, { word }) => ({
    objects: [workload(name, env({ A: word(), B: word() }))],
    declare: ([it]) => mainOf(it).env.reverse(),
    restarts: true,
  }),
  "limit-in-other-units": (name) => ({
    objects: [workload(name, { resources: { requests: { cpu: "1m" }, limits: { cpu: "200m" } } })],
    declare: ([it]) => (mainOf(it).resources.limits.cpu = "0.5"),
    restarts: true,
  }),
  "field-back-to-default": (name, { word }) => {
    const it = workload(name);
    it.spec.revisionHistoryLimit = 3;
    const declare = () => {
      delete it.spec.revisionHistoryLimit;
      it.metadata.labels["example.org/team"] = word();
    };
    return { objects: [it], declare };
  },
  "config-file": (name, { word }) => ({
    objects: [config(name, { "app.conf": lines(word()) }), mounting(name, { configMap: { name } })],
    declare: ([it]) => (it.data["app.conf"] = lines(`\`\`\` ${word()}`)),
    restarts: true,
  }),
  "config-key-dropped": (name, { word }) => ({
    objects: [
      config(name, { A: word(), B: word() }),
      workload(name, { envFrom: [{ configMapRef: { name } }] }, {}, "StatefulSet"),
    ],
    declare: ([it]) => delete it.data.B,
    restarts: true,
  }),
  "config-immutable": (name, { word }) => ({
    objects: [config(name, { a: word() }, { immutable: true })],
    declare: ([it]) => (it.data.a = word()),
  }),
  "secret-key-read": (name, dice) => ({
    objects: [secret(name, { a: dice.secret() }), workload(name, readsKey(name, "a"))],
    declare: ([it]) => (it.stringData.a = dice.secret()),
    restarts: true,
  }),
  "secret-key-unread": (name, dice) => ({
    objects: [secret(name, { a: dice.secret(), b: dice.secret() }), workload(name, readsKey(name, "a"))],
    declare: ([it]) => (it.stringData.b = dice.secret()),
  }),
  "secret-projected": (name, dice) => ({
    objects: [
      secret(name, { a: dice.secret(), b: dice.secret() }),
      mounting(name, { projected: { sources: [{ secret: { name } }] } }, "DaemonSet"),
    ],
    declare: ([it]) => delete it.stringData.b,
    restarts: true,
  }),
  "role-ref": (name) => ({ objects: [binding(name)], declare: ([it]) => (it.roleRef.name = "view") }),
  "job-command": (name, { word }) => {
    const { template } = workload(name, { command: ["echo", word()] }, { restartPolicy: "Never" }).spec;
    const objects = [object("batch/v1", "Job", name, { spec: { template } })];
    return { objects, declare: ([it]) => (mainOf(it).command = ["echo", word()]), restarts: true };
  },
  selector: (name, { word }) => ({
    objects: [workload(name)],
    declare: ([{ spec }]) => (spec.selector.matchLabels.tier = spec.template.metadata.labels.tier = word()),
    restarts: true,
  }),
  "reclaim-policy": (name) => ({
    objects: [
      object("storage.k8s.io/v1", "StorageClass", name, { provisioner: "example.org/no", reclaimPolicy: "Delete" }),
    ],
    declare: ([it]) => (it.reclaimPolicy = "Retain"),
  }),
  "secret-type": (name, dice) => ({
    objects: [{ ...secret(name, { a: dice.secret() }), type: "Opaque" }],
    declare: ([it]) => Object.assign(it, { type: "example.org/key", stringData: { a: dice.secret() } }),
  }),
  "objects-added": (name, dice) => ({
    objects: [],
    declare: (objects) => objects.push(config(name, { a: dice.word() }), secret(name, { a: dice.secret() })),
  }),
  "object-dropped": (name) => ({ objects: [service(name)], declare: (objects) => objects.pop() }),
  rules: (name) => ({
    objects: [
      object(`${RBAC}/v1`, "Role", name, { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }),
    ],
    declare: ([{ rules }]) => {
      rules[0].verbs.push("list");
      rules.push({ apiGroups: ["apps"], resources: ["deployments"], verbs: ["get"] });
    },
  }),
  "port-added": (name) => ({
    objects: [service(name)],
    declare: ([it]) => it.spec.ports.push({ name: "metrics", port: 9090 }),
  }),
  "scaled-by-hand": (name) => ({
    objects: [workload(name)],
    byHand: [["scale", `deployment/${name}`, "--replicas=2"]],
    author: "kubectl",
  }),
  "variable-set-by-hand": (name, dice) => ({
    objects: [workload(name, env({ LEVEL: dice.word() }))],
    byHand: [["set", "env", `deployment/${name}`, `LEVEL=${dice.word()}`]],
    restarts: true,
    author: "kubectl-set at 20",
  }),
  hotfix: (name, dice) => ({
    objects: [workload(name)],
    byHand: [
      ["set", "env", `deployment/${name}`, "HOTFIX=1", `API_TOKEN=${dice.secret()}`],
      ["rollout", "restart", `deployment/${name}`],
    ],
    declare: ([it]) => (it.spec.replicas = 2),
    keeps: [`${MAIN}.env[API_TOKEN].value`, `${MAIN}.env[HOTFIX].value`],
  }),
  "hotfix-then-variable": (name, { word }) => ({
    objects: [workload(name, env({ A: word() }))],
    byHand: [["set", "env", `deployment/${name}`, "HOTFIX=1"]],
    declare: ([it]) => mainOf(it).env.push({ name: "B", value: word() }),
    keeps: [`${MAIN}.env[HOTFIX].value`],
    restarts: true,
  }),
  "config-by-hand": (name, { word }) => ({
    objects: [config(name, { a: word() }), mounting(name, { configMap: { name } })],
    byHand: [patch(`configmap/${name}`, { data: { a: word(), theirs: word() } })],
    keeps: ["data.theirs"],
    restarts: true,
    author: "kubectl-patch at 20",
  }),
  "secret-by-hand": (name, dice) => {
    const applied = { "kubectl.kubernetes.io/last-applied-configuration": dice.secret() };
    const edit = { metadata: { annotations: applied }, stringData: { a: dice.secret(), theirs: dice.secret() } };
    const objects = [secret(name, { a: dice.secret() })];
    return { objects, byHand: [patch(`secret/${name}`, edit)], keeps: ["data.theirs"], author: "kubectl-patch" };
  },
  "deleted-by-hand": (name) => ({ objects: [service(name)], byHand: [["delete", `service/${name}`]] }),
  "label-removed-by-hand": (name) => ({
    objects: [binding(name)],
    byHand: [["label", `rolebinding/${name}`, "team-"]],
  }),
  "port-changed-by-hand": (name) => ({
    objects: [service(name)],
    byHand: [
      patch(`service/${name}`, { spec: { ports: [{ name: "http", port: 81, targetPort: 8080 }] } }),
      ["annotate", `service/${name}`, "note=urgent"],
    ],
    author: "kubectl-patch",
  }),
  "annotated-then-replaced": (name, { word }) => ({
    objects: [binding(name)],
    byHand: [["annotate", `rolebinding/${name}`, `note=${word()}`]],
    declare: ([it]) => (it.roleRef.name = "admin"),
    author: "kubectl-annotate",
  }),
  autoscaled: (name, { word }) => ({
    objects: [
      workload(name),
      object("autoscaling/v2", "HorizontalPodAutoscaler", name, {
        spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name }, minReplicas: 2, maxReplicas: 3 },
      }),
    ],
    declare: ([it]) => (it.metadata.labels.team = word()),
  }),
};

/** A chart that puts a secret among the variables of a pod, where state encrypts the whole list of containers. */
export const CHART = {
  "Chart.yaml": "apiVersion: v2\nname: chart\nversion: 1.0.0\n",
  "templates/all.yaml": JSON.stringify(
    workload("chart", env({ GREETING: "{{ .Values.greeting }}", DATABASE: "sql://{{ .Values.password }}@db" })),
  ),
};
