// A chart with a migration hook, a lookup and a random password, on a real node. The tests run in order.
import fs from "node:fs";
import path from "node:path";
import { sandboxText, soon, up } from "../support/day-two";
import { benchOf, type Bench } from "../support/mounted";
import { createProject, succeeds } from "../support/project";

jest.setTimeout(600_000);

const pod = (script: string) => `
      terminationGracePeriodSeconds: 1
      volumes: [{ name: data, persistentVolumeClaim: { claimName: data } }]
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -ec, '${script}']
          envFrom: [{ secretRef: { name: db } }]
          volumeMounts: [{ name: data, mountPath: /data }]`;

/** As a database does, it keeps its first password on its volume, and takes no other. */
const LOG_IN = '[ -f /data/password ] || echo $PASSWORD >/data/password; [ "$(cat /data/password)" = $PASSWORD ]';
const TEMPLATE = `
apiVersion: v1
kind: Secret
metadata: { name: db }
stringData:
  PASSWORD: x{{ randAlphaNum 20 }}
  DNS: {{ (lookup "v1" "Service" "kube-system" "kube-dns").spec.clusterIP }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 10Mi } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: db }
spec:
  selector: { matchLabels: { app: db } }
  template:
    metadata: { labels: { app: db } }
    spec:${pod(`${LOG_IN}; echo started {{ .Values.schema }} >>/data/log; exec sleep 86400`)}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: { helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded }
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never${pod(`${LOG_IN}; echo migrated {{ .Values.schema }} >>/data/log`)}
`;

const projects = [createProject(), createProject(), createProject()];
const { home, env: ofMachine } = projects[0]!;
const env = { HOME: home, XDG_STATE_HOME: ofMachine.XDG_STATE_HOME, PULUMI_CONFIG_PASSPHRASE: "a long passphrase" };
// Three clones on one machine.
const [first, second, third] = projects.map((project) => benchOf({ ...project, env }, "lab", env)) as Bench[];
const shared = { backend: { url: `file://${path.join(home, "state")}` } };
fs.mkdirSync(path.join(home, "state"));
let password: string;

function declare({ project }: Bench, schema: number, rest: object) {
  const addons = [{ name: "db", needs: ["storage-simple"], chart: "db", values: { schema }, timeout: "2m" }];
  project.write("topologies/db/Chart.yaml", "{ apiVersion: v2, name: db, version: 1.0.0 }");
  project.write("topologies/db/templates/all.yaml", TEMPLATE);
  project.write(
    "topologies/lab.yaml",
    sandboxText(["cp1"], { addons, backups: { to: path.join(home, "backups") }, ...rest }),
  );
}

const inPod = (bench: Bench, script: string) =>
  soon(() => bench.kubectl("exec", "-n", "db", "deploy/db", "--", "sh", "-c", script));
const passwordOf = async (bench: Bench) =>
  atob(await bench.kubectl("get", "secret", "db", "-n", "db", "-o", "jsonpath={.data.PASSWORD}"));
const settled = (bench: Bench) => succeeds(bench.nestor("preview", "--detailed-exitcode"));

afterAll(async () => {
  for (const bench of [first, third]) await bench.tearDown();
  for (const project of projects) project.remove();
});

test("it mounts, and reads the cluster", async () => {
  declare(third, 2, {});
  declare(first, 1, shared);
  await up(first);
  password = await passwordOf(first);
  expect(await inPod(first, "cat /data/password /data/log; echo $DNS")).toMatch(
    new RegExp(`^${password}\nstarted 1\n[\\d.]+\\.10$`),
  );
});

test("a second clone upgrades it behind its migration", async () => {
  declare(second, 2, shared);
  const { all } = await up(second);
  expect(all).toContain("job db/migrate (pre-upgrade hook");
  expect(all).not.toContain(password);
  expect(await passwordOf(second)).toBe(password);
  expect(await inPod(second, "cat /data/log")).toBe("started 1\nmigrated 2\nstarted 2");
  expect(await second.kubectl("get", "jobs", "-n", "db", "-o", "name")).toBe("");
});

test("it comes back from a backup in a third, with its password and no migration", async () => {
  await succeeds(second.nestor("backup", "create"));
  await succeeds(second.nestor("destroy", "--yes"));
  await succeeds(third.nestor("backup", "restore", "--yes"));
  expect(await passwordOf(third)).toBe(password);
  await settled(third);
  expect(await inPod(third, "cat /data/password; grep -c migrated /data/log")).toBe(`${password}\n1`);
});
