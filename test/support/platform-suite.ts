// The API level of check: the real engine mounts the platform on a real API server, whose statuses the test writes.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import path from "node:path";
import { parse, parseAllDocuments } from "yaml";
import { packageRoot } from "../../adapters/system/project";
import { judge } from "../../adapters/verdicts/checks";
import type { Stack } from "../../adapters/stack";
import { builtInPhase } from "../../components/catalogue";
import { runTask } from "../../components/runner/lookup";
import { buildJob } from "../../components/phases/buildkit/build-job";
import { ownObjects } from "../../model/phase/plan-contents";
import { podTemplateOf } from "../../model/upstream/source-check/world";
import type { Backend, Topology } from "../../model/topology/types";
import { pathOf } from "./api-client";
import { API_PHASES } from "./api-phases";
import { startApiServer, type ApiServer } from "./api-server";
import { emptySourceCache } from "./charts";
import { Controllers } from "./controllers";
import { PLAIN_SITE } from "./platforms";
import { createProject, succeeds, type Project } from "./project";
import { takeSnapshots } from "./snapshot-job";
import { writeStandInSources } from "./stand-in-sources";
import { topologyText } from "./topology";

const STACK = "api";
const MINUTES = 60_000;
const NODES = ["node1", "node2", "node3"];

export interface SuiteOptions {
  readonly backend: Backend;
  /** Puts the sources in a cache. */
  readonly fill: (cacheHome: string) => Promise<void> | void;
}

function projectOn(backend: Backend): Project {
  const nodes = NODES.map((name, index) => ({
    name,
    roles: [index ? "worker" : "control"],
    ...(backend === "ceph" && { disks: ["vdb", "vdc", { name: "vdd", role: "metadata" }] }),
  }));
  const file = {
    disposable: true,
    nodes,
    storage: { backend },
    persistence: { mode: "bounded" },
    layers: API_PHASES[backend],
  };
  const project = createProject({
    topologies: { [STACK]: topologyText(file) },
    index: `import { mountStack } from "./components/base/mount";
      import { apiPhases } from "./test/support/api-phases";
      export = mountStack({ phases: apiPhases("${backend}") });`,
  });
  // There are no VMs: the nodes' address is this machine's loopback.
  project.write("adapters/machines/lima/driver.ts", 'export { existingDriver as limaDriver } from "../existing";');
  return project;
}

export function platformSuite({ backend, fill }: SuiteOptions) {
  const phases = API_PHASES[backend];
  let server: ApiServer;
  let project: Project;
  let controllers: Controllers;
  let env: { XDG_CACHE_HOME: string; PULUMI_SKIP_CHECKPOINTS: string };
  let before: string[];

  const pulumi = (...args: string[]) => succeeds(project.pulumi([...args, "-s", STACK], { env }));
  const planOf = (name: string) => builtInPhase(name).plan(project.stack(STACK).topology);
  const gateChecks = () => phases.flatMap((name) => planOf(name).gate.checks);
  const inputsOf = (run: string): any[] =>
    phases
      .flatMap((name) => planOf(name).steps)
      .flatMap((step) => (step.kind === "tasks" ? step.tasks : []))
      .flatMap((task) => (task.run === run ? [task.input] : []));
  const secret = async (namespace: string, name: string, key: string) =>
    atob((await server.kubectl.get<any>({ resource: "secret", namespace, name })).data[key]);

  function boundStack(): Stack {
    const stack = project.stack(STACK);
    return { ...stack, topology: { ...stack.topology, driver: "existing" } };
  }

  /** What is created later, by a build, by Argo CD or by a reader of the manual. */
  function laterObjects(): any[] {
    const builds = inputsOf("build-images").flatMap((order) =>
      order.builds.flatMap((build: any) => buildJob(order, build, { ...PLAIN_SITE, architecture: "arm64" })),
    );
    const toy = Object.values<string>(inputsOf("seed-repository")[0].files).flatMap((text) => parseAllDocuments(text));
    const manual = ["platform", "shipping"]
      .map((page) => fs.readFileSync(path.join(packageRoot, `docs/${page}.md`), "utf8"))
      .join("");
    const examples = [...manual.matchAll(/```yaml\n(apiVersion.*?)```/gs)].map(([, text]) => parse(text!));
    return [...builds, ...toy.map((document) => document.toJS()), ...examples];
  }

  /** The checks of every gate that do not have this status. */
  async function checksThatAreNot(wanted: string) {
    const verdicts = [];
    // One phase at a time, since a look has eight seconds.
    for (const name of phases) {
      verdicts.push(...(await judge(boundStack(), planOf(name).gate.checks)));
    }
    return verdicts.filter(({ status }) => status !== wanted);
  }

  async function actions() {
    const { stdout } = await succeeds(project.nestor(["preview", "-s", STACK, "--json"], { env }));
    return JSON.parse(stdout)
      .phases.flatMap(({ name, action }: any) => (action === "none" ? [] : `${action} ${name}`))
      .sort();
  }

  async function everything() {
    const listing = await server.kubectl.run(["api-resources", "--verbs=list,delete", "-o", "name"]);
    const kinds = listing.split("\n").filter((kind) => !/^(events|leases|ipaddresses)\b/.test(kind));
    return (await server.kubectl.run(["get", kinds.join(), "--all-namespaces", "-o", "name"])).split("\n").sort();
  }

  beforeAll(async () => {
    env = { XDG_CACHE_HOME: emptySourceCache(), PULUMI_SKIP_CHECKPOINTS: "true" };
    await fill(env.XDG_CACHE_HOME);
    server = await startApiServer({ callsWebhooks: false });
    project = projectOn(backend);
    // Stand-ins can't have upstream's digests.
    if (fill === writeStandInSources)
      project.write("model/upstream/source-digests.ts", "export const SOURCE_DIGESTS = {};");
    controllers = new Controllers(server);
    await server.bind(project.stack(STACK));
    for (const name of NODES) await server.addNode(name, { version: project.stack(STACK).topology.kubernetesVersion });
    await pulumi("stack", "init");
  }, 5 * MINUTES);

  afterAll(async () => {
    controllers?.close();
    await server?.stop();
    project?.remove();
    fs.rmSync(env.XDG_CACHE_HOME, { recursive: true, force: true });
  });

  test(
    "before the mount, every check of every gate fails",
    async () => {
      expect(await checksThatAreNot("fail")).toEqual([]);
      before = await everything();
    },
    3 * MINUTES,
  );

  test(
    "phases with no edge mount at the same time, the others wait, and then all are sealed",
    async () => {
      const up = pulumi("up", "--yes", "--skip-preview");
      let isOver = false;
      up.catch(() => undefined).finally(() => (isOver = true));
      // No status is written yet, so none of these can end before the others have begun.
      const together = ["cert-manager", "dashboard", backend === "ceph" ? "ceph" : "buildkit"].sort();
      let begun: string[] = [];
      while (!isOver && !together.every((name) => begun.includes(name))) {
        await sleep(500);
        const deployments = await controllers.api.list("apps/v1", "Deployment");
        begun = [...new Set(deployments.map(({ metadata }) => metadata.labels["nestor/phase"]))].sort();
      }
      await controllers.during(up);
      expect(begun).toEqual(together);
      expect(await checksThatAreNot("ok")).toEqual([]);
      expect([...controllers.probes.runs.values()]).toEqual(["COMPLETED"]);
      expect(project.read(`.nestor/stacks/${STACK}/logs/dataops.log`)).toContain(
        "open with its policy and shut without",
      );
    },
    20 * MINUTES,
  );

  test(
    "our objects pass strict validation, and so would a change to prod with host ports",
    async () => {
      const { topology } = project.stack(STACK);
      const objectsOf = (variant: Topology) => phases.flatMap((name) => ownObjects(builtInPhase(name).plan(variant)));
      const changed = objectsOf({ ...topology, kind: "prod", exposition: "hostport", persistence: "ephemeral" });
      // A class's reclaim policy can't change in place.
      const objects = [
        ...objectsOf(topology),
        ...laterObjects(),
        ...changed.filter(({ kind }) => kind !== "StorageClass"),
      ];
      const refusals = [];
      for (const object of objects) {
        const { code, body } = await controllers.api.tryStrictly(object);
        if (code > 201) refusals.push(body.message ?? body);
      }
      expect(objects.length).toBeGreaterThan(200);
      expect(refusals).toEqual([]);
    },
    3 * MINUTES,
  );

  test("Pod Security admits the pods of every workload", async () => {
    const kinds = [
      ["apps/v1", "Deployment"],
      ["apps/v1", "DaemonSet"],
      ["apps/v1", "StatefulSet"],
      ["batch/v1", "CronJob"],
    ];
    const workloads = (await Promise.all(kinds.map(([version, kind]) => controllers.api.list(version!, kind!)))).flat();
    const refusals = [];
    for (const workload of [...workloads, ...laterObjects().filter(podTemplateOf)]) {
      const { spec }: any = podTemplateOf(workload);
      const claims = (workload.spec.volumeClaimTemplates ?? []).map(({ metadata }: any) => ({
        name: metadata.name,
        emptyDir: {},
      }));
      const { name, namespace } = workload.metadata;
      const pod = {
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name, namespace },
        spec: { ...spec, volumes: [...(spec.volumes ?? []), ...claims] },
      };
      const { code, body } = await controllers.api.create(pod, "?dryRun=All");
      if (code !== 201) refusals.push(body.message);
    }
    expect(workloads.length).toBeGreaterThan(phases.length);
    expect(refusals).toEqual([]);
  });

  test("each copy of a password equals its role's, and consumers get their own bucket", async () => {
    const copies = [
      ["dagster", "dagster-pg-auth", "postgresql-password"],
      ["marquez", "marquez-pg-auth", "marquez-db-password"],
      ["mlflow", "mlflow-pg-auth", "postgresql-password"],
    ] as const;
    const passwords = await Promise.all(copies.map(([role]) => secret("postgres", `pg-role-${role}`, "password")));
    expect(await Promise.all(copies.map(([role, name, key]) => secret(role, name, key)))).toEqual(passwords);
    expect(new Set(passwords.filter((password) => /^\w{32}$/.test(password))).size).toBe(3);
    const csrfKey = await secret("kubernetes-dashboard", "kubernetes-dashboard-csrf", "private.key");
    expect(Buffer.from(csrfKey, "base64")).toHaveLength(256);

    const [store] = await controllers.api.list("barmancloud.cnpg.io/v1", "ObjectStore");
    const buckets = [
      store.spec.configuration.destinationPath,
      await secret("monitoring", "loki-s3-creds", "BUCKET_NAME"),
    ];
    expect(buckets).toEqual(
      backend === "ceph"
        ? ["s3://cnpg-backups-generated/", "loki-buckets-generated"]
        : ["s3://cnpg-backups/", "loki-chunks"],
    );
    const state = project.read(`.nestor/state/.pulumi/stacks/nestor/${STACK}.json`);
    const hidden = [...passwords, "loki-buckets-hidden"].flatMap((text) => [text, btoa(text)]);
    expect(hidden.filter((text) => state.includes(text))).toEqual([]);
  });

  test(
    "the checks fail when Marquez loses the run, and when no policy is enforced",
    async () => {
      const attempt = (run: string) => {
        const context = { stack: boundStack(), phase: "dataops", input: inputsOf(run)[0], log() {}, progress() {} };
        return controllers.during(runTask(run, context));
      };
      Object.assign(controllers.probes, { marquezKeepsRuns: false, enforcesPolicies: false });
      await expect(attempt("prove-lineage")).rejects.toThrow(/Marquez does not show run .* 404/);
      await expect(attempt("prove-egress")).rejects.toThrow("network policies are not enforced");
    },
    2 * MINUTES,
  );

  if (backend === "ceph") {
    test(
      "the daily job, with its own rights, snapshots Ceph's bound claims and drops the oldest",
      async () => {
        const [older, newer] = [
          await takeSnapshots(server, controllers.api),
          await takeSnapshots(server, controllers.api),
        ];
        const last = await takeSnapshots(server, controllers.api);
        expect([older, newer, last].map((snapshots) => snapshots.length)).toEqual([1, 2, 2]);
        expect(last).not.toContain(older[0]);
        expect(last.filter((name) => name.startsWith("on-ceph-"))).toEqual(last);
      },
      2 * MINUTES,
    );
  }

  test(
    "a second run would change nothing",
    async () => {
      expect(await actions()).toEqual([]);
    },
    10 * MINUTES,
  );

  test(
    "on ill statuses every check of every gate fails, and every phase is to repair",
    async () => {
      await controllers.reconcile(false);
      // What has no status can only go missing.
      for (const check of gateChecks()) {
        const hasNoStatus = check.kind === "exists" || (check.kind === "field" && check.path[0] !== "status");
        const gone = hasNoStatus && (await server.kubectl.get(check.object));
        if (gone) await controllers.api.call("DELETE", pathOf(gone));
        if (check.kind === "default-storage-class") await server.kubectl.run(["delete", "storageclass", check.name]);
      }
      expect(await checksThatAreNot("fail")).toEqual([]);
      expect(await actions()).toEqual(phases.map((name) => `repair ${name}`).sort());
    },
    10 * MINUTES,
  );

  test(
    "rolling every phase back leaves no trace",
    async () => {
      await pulumi("destroy", "--yes", "--skip-preview");
      expect(await everything()).toEqual(before);
    },
    20 * MINUTES,
  );
}
