import fs from "node:fs";
import { filesOf } from "../../adapters/backup/restore";
import { commandToRecoverState, hasLostState } from "../../adapters/engine/lost-state";
import { updateRecord } from "../../adapters/stack/identity-record";
import { writeStackFiles } from "../../adapters/stack/shared-files";
import { writeTakeOver } from "../../adapters/stack/take-over";
import { acceptBackupRetention, refuseFewerBackups } from "../../adapters/backup/retention";
import { refuseLostData, withStoredData } from "../../components/base/data-guard";
import { plansOf } from "../../components/catalogue";
import { NO_TAKE_OVER } from "../../model/cluster/take-over";
import { shorterRetentions } from "../../model/engine/object-changes";
import { resourceNameOf } from "../../model/phase/kube-object";
import { ownObjects } from "../../model/phase/plan-contents";
import { holdsData } from "../../model/phase/stateless";
import { statePath } from "../support/plans";
import { storeState } from "../support/program";
import { createProject } from "../support/project";
import { problemsThrownBy, topologyOf, topologyText } from "../support/topology";

const project = createProject();
const object = (apiVersion: string, kind: string, body = {}, name = "x") => ({
  apiVersion,
  kind,
  metadata: { name },
  ...body,
});

function stackOf(file: object, shortens?: any[]) {
  project.write("topologies/lab.yaml", topologyText(file as any));
  return { ...project.stack("lab"), shortens };
}

beforeEach(() => fs.rmSync(`${project.root}/.nestor`, { recursive: true, force: true }));
afterAll(() => project.remove());

test.each([
  ["rabbitmq.com/v1beta1", "RabbitmqCluster", true],
  ["elasticsearch.k8s.elastic.co/v1", "Elasticsearch", true],
  ["snapshot.storage.k8s.io/v1", "VolumeSnapshot", true],
  ["argoproj.io/v1alpha1", "Application", true],
  ["example.org/v1", "Service", true],
  ["constructor/v1", "Service", true],
  ["v1", "Namespace", true],
  ["v1", "PersistentVolumeClaim", true],
  ["apiextensions.k8s.io/v1", "CustomResourceDefinition", true],
  ["v1", "Service", false],
  ["apps/v1", "StatefulSet", false],
  ["monitoring.coreos.com/v1", "ServiceMonitor", false],
])("%s %s holds data: %s", (apiVersion, kind, expected) => {
  expect(holdsData(object(apiVersion, kind))).toBe(expected);
});

describe("a retention", () => {
  const store = (retentionPolicy?: string) =>
    object("barmancloud.cnpg.io/v1", "ObjectStore", { spec: { retentionPolicy } });
  const prometheus = (spec: object) => object("monitoring.coreos.com/v1", "Prometheus", { spec });
  const loki = (config: unknown) => object("v1", "ConfigMap", { data: { "config.yaml": config } }, "loki");
  const period = (text: string) => loki(`limits_config:\n  retention_period: ${text}\n`);
  const shorter = (before: any, after: any) =>
    shorterRetentions({ before, after, isProtected: false }).map(({ name }) => name);

  test.each([
    ["postgres-backups", store(), store("30d")],
    ["postgres-backups", store("1m"), store("4w")],
    ["prometheus", prometheus({ retention: "1d12h" }), prometheus({ retention: "35h" })],
    ["prometheus", prometheus({ retentionSize: "1TB" }), prometheus({ retentionSize: "900.5GB" })],
    ["loki", period("168h"), period("3d")],
    ["loki", period("0s"), period('"744h"')],
  ])("of %s is shorter one way only", (name, long, short) => {
    expect([shorter(long, short), shorter(short, long), shorter(short, short)]).toEqual([[name], [], []]);
  });

  test("that state holds encrypted does not pass for none", () => {
    expect(shorter(loki({ ciphertext: "v1:abc" }), period("72h"))).toEqual([]);
  });
});

describe("the platform's retentions", () => {
  const file = (mode: string, more = {}) => ({
    storage: { backend: "ceph" },
    layers: ["monitoring", "dataops"],
    persistence: { mode },
    ...more,
  });
  const phasesOf = (stack: any) =>
    [...plansOf(stack.topology)].map(([name, plan]) => ({ name, plan, needs: [], missingSources: [] }));
  const policyIn = (phases: any[]) =>
    phases.flatMap(({ plan }) => ownObjects(plan)).find(({ kind }) => kind === "ObjectStore")!.spec.retentionPolicy;

  /** With `unlimited`, as a release that kept every database backup left it. */
  function mount(mode: string, unlimited = false) {
    const resources = phasesOf(stackOf(file(mode))).flatMap(({ name, plan }) =>
      ownObjects(plan).map((declared: any) => {
        const type = `kubernetes:${declared.apiVersion}:${declared.kind}`;
        const inputs = JSON.parse(JSON.stringify(declared));
        if (unlimited) delete inputs.spec?.retentionPolicy;
        return {
          type,
          inputs,
          urn: `urn:pulumi:lab::nestor::nestor:phase:${name}$${type}::${resourceNameOf(declared)}`,
        };
      }),
    );
    storeState(project, "lab", resources as any);
    return resources;
  }

  async function plan(stack: any, stored: any[] = []) {
    const phases = await withStoredData(stack, phasesOf(stack));
    refuseLostData(stack, stored, phases);
    return policyIn(phases);
  }

  test("a new stack keeps 30 days of database backups", async () => {
    expect(await plan(stackOf(file("full")))).toBe("30d");
    const stored = mount("full");
    expect(await plan(stackOf(file("full")), stored)).toBe("30d");
  });

  test.each([false, true])(
    "one that keeps them all goes on, until it is asked (disposable: %s)",
    async (disposable) => {
      const stored = mount("full", true);
      expect(await plan(stackOf(file("full", { disposable })), stored)).toBeUndefined();
      expect(await plan(stackOf(file("full", { disposable }), ["postgres-backups"]), stored)).toBe("30d");
    },
  );

  test("database_backup_days keeps them longer, and is asked for by name where it keeps less", async () => {
    const days = (database_backup_days: number, shortens?: string[]) =>
      stackOf(file("full", { persistence: { database_backup_days } }), shortens);
    expect(await plan(days(365), mount("full"))).toBe("365d");
    const unlimited = mount("full", true);
    await expect(plan(days(30), unlimited)).rejects.toThrow("postgres-backups (from no limit to 30d)");
    expect(await plan(days(90, ["postgres-backups"]), unlimited)).toBe("90d");
  });

  test("Promtail's objects leave a stack that is not disposable", async () => {
    const kinds = [
      ...["apps/v1:DaemonSet", "v1:Secret", "v1:ServiceAccount"],
      ...["ClusterRole", "ClusterRoleBinding"].map((kind) => `rbac.authorization.k8s.io/v1:${kind}`),
    ];
    const beside = (...more: string[]) => [
      ...mount("full"),
      ...more.map((one) => ({
        type: `kubernetes:${one}`,
        inputs: object(...(one.split(":") as [string, string]), {}, "promtail"),
        urn: `urn:pulumi:lab::nestor::nestor:phase:monitoring$kubernetes:${one}::promtail`,
      })),
    ];
    await expect(plan(stackOf(file("full")), beside(...kinds))).resolves.toBeDefined();
    await expect(plan(stackOf(file("full")), beside("v1:PersistentVolumeClaim"))).rejects.toThrow("promtail");
  });

  test("a take-over sets no limit", async () => {
    const stack = stackOf(file("full"));
    writeTakeOver(stack, { ...NO_TAKE_OVER, phases: ["dataops"] });
    expect(await plan(stack)).toBeUndefined();
  });

  test("bounded is refused until each is named, but on a disposable bench", async () => {
    const stored = mount("full");
    await expect(plan(stackOf(file("bounded")), stored)).rejects.toThrow(
      /loki \(from no limit to 30\), postgres-backups \(from 30d to 7d\)[^]*--shorten-retention loki,postgres-backups`/,
    );
    await expect(plan(stackOf(file("bounded"), ["loki"]), stored)).rejects.toThrow("data of postgres-backups");
    expect(await plan(stackOf(file("bounded"), ["loki", "postgres-backups"]), stored)).toBe("7d");
    expect(await plan(stackOf(file("bounded", { disposable: true })), stored)).toBe("7d");
  });

  test("a longer one needs no word", async () => {
    const stored = mount("bounded");
    expect(await plan(stackOf(file("full")), stored)).toBe("30d");
  });

  test("ephemeral is for benches", () => {
    const problemsOn = (target_kind: string) =>
      problemsThrownBy(() => topologyOf({ target_kind, persistence: { mode: "ephemeral" } }));
    expect([problemsOn("prod"), problemsOn("bench")]).toEqual([
      [expect.stringMatching(/persistence.mode.*Use bounded or full/)],
      [],
    ]);
  });

  test("backups.keep goes down only when that is asked for", async () => {
    const keeping = (daily: number, shortens?: string[]) =>
      stackOf({ backups: { to: "backups", keep: { daily } } }, shortens);
    await updateRecord(keeping(7));
    await acceptBackupRetention(keeping(7));
    await acceptBackupRetention(keeping(30));
    expect(() => refuseFewerBackups(keeping(7))).toThrow("backups (from daily: 30 to 7)");
    await expect(acceptBackupRetention(keeping(7))).rejects.toThrow("--shorten-retention backups");
    await acceptBackupRetention(keeping(7, ["backups"]));
    expect(() => refuseFewerBackups(keeping(7))).not.toThrow();
  });

  test("nor does it go down with a restore from an older topology", async () => {
    const stack = stackOf({ backups: { to: "backups", keep: { monthly: 6 } } });
    const record = { ...(await updateRecord(stack)), backupsKept: { monthly: 24 } };
    writeStackFiles(stack, filesOf({ part: { files: {} }, record } as any));
    await expect(acceptBackupRetention(stack)).rejects.toThrow("backups (from monthly: 24 to 6)");
  });
});

describe("an empty state", () => {
  const hosts = { node1: { hostKeys: [], address: "192.0.2.1", marked: true } };
  const cluster = { fingerprint: "ab", hosts };

  test.each<[string, boolean, object, Record<string, string>?]>([
    ["a mounted stack", true, { ...cluster, adopted: true, mounted: true }],
    ["a cluster that nestor created", true, cluster],
    ["an adopted cluster that had a run", true, { ...cluster, adopted: true }, { "provider-digest": "" }],
    ["a cluster that was only adopted", false, { ...cluster, adopted: true }],
    ["a first mount that was killed before it had a cluster", false, { hosts }],
    ["a bench whose cluster is gone", false, {}, { "provider-digest": "" }],
    ["a restore", false, cluster, { restoring: "rebuilding" }],
  ])("of %s is a lost one: %s", async (_, expected, fields, files = {}) => {
    const stack = stackOf({});
    await updateRecord(stack, (record) => ({ ...record, ...fields }));
    for (const [name, text] of Object.entries(files)) project.write(`.nestor/stacks/lab/${name}`, text);
    expect(hasLostState(stack)).toBe(expected);
  });

  test("is not to be replaced by that of a former stack of the same name", async () => {
    const stack = stackOf({});
    const { id } = await updateRecord(stack);
    const leaveCopy = (NESTOR_STACK_ID: string) => {
      const urn = "urn:pulumi:lab::nestor::nestor:phase:machines$command:local:Command::machines/entry";
      storeState(project, "lab", [{ urn, inputs: { environment: { NESTOR_STACK_ID } } }] as any);
      fs.renameSync(`${project.root}/${statePath("lab")}`, `${project.root}/${statePath("lab")}.bak`);
    };
    leaveCopy("0123456789abcdef");
    expect(commandToRecoverState(stack)).toBeUndefined();
    leaveCopy(id);
    expect(commandToRecoverState(stack)).toMatch(/^cp \S+lab\.json\.bak \S+lab\.json$/);
  });
});
