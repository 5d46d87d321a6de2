// What can't change in place, against a real API server with the real CRDs. The tests run in order.
import fs from "node:fs";
import path from "node:path";
import { handOver, unowned } from "../../adapters/kube/perimeter/survey";
import { handOverFields, surveyTakeOver } from "../../adapters/kube/take-over";
import { readTakeOver, writeTakeOver } from "../../adapters/stack/take-over";
import { footprintOf } from "../../model/phase/perimeter";
import { ownObjects } from "../../model/phase/plan-contents";
import { hasSharedCrds, startApiServer, type ApiServer } from "../support/api-server";
import * as original from "../support/original";
import { statePath } from "../support/plans";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { given } from "../support/skip";
import { rookCrds } from "../support/crds";
import { ownObjectsOnly } from "../support/take-over-phases";
import { topologyText } from "../support/topology";

jest.setTimeout(600_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
import { ownObjectsOnly } from "./test/support/take-over-phases";
export = mountStack({ phases: ownObjectsOnly("site", __dirname) });
`;

given(
  hasSharedCrds,
  "the shared CRDs",
  describe,
)("a platform on Ceph that the original mounted", () => {
  let server: ApiServer;
  let project: Project;
  let before: string[];
  let port: number;
  const nestor = (...args: string[]) => project.nestor([...args, "-s", "site"]);
  const get = (resource: string, place: string) => {
    const [name = "", namespace] = place.split("/").reverse();
    return server.kubectl.get<any>({ resource, namespace, name });
  };
  const uids = async () =>
    (
      await server.kubectl.run([
        "get",
        "pvc,deploy,sc,cephcluster,cluster",
        "-A",
        "-o",
        "jsonpath={.items[*].metadata.uid}",
      ])
    ).split(" ");

  beforeAll(async () => {
    server = await startApiServer();
    await server.loadCrds();
    const file = {
      storage: { backend: "ceph", osd_expected: 1 },
      ceph: { data_device_glob: "/dev/vd[b-c]" },
      layers: ["gitops", "mlflow"],
      backups: "none",
    };
    project = createProject({ topologies: { site: topologyText(file) }, index: PROGRAM });
    // Newer than the original's, which the server has.
    project.write("rook-crds.json", JSON.stringify(rookCrds("CephCluster")));
    const { topology } = project.stack("site");
    await server.bind(project.stack("site"));
    await original.leave(server.kubectl, "ansible", [
      ...original.registry(topology),
      ...original.gitea(topology),
      ...original.cephAndPostgres(),
    ]);
    await original.leave(server.kubectl, "kubectl", [original.giteaLogin()]);
    const release = original.object("Secret", "mlflow/sh.helm.release.v1.mlflow.v1", { type: "helm.sh/release.v1" });
    await original.leave(server.kubectl, "helm", [...original.mlflow(), release]);
  });

  afterAll(async () => {
    await server?.stop();
    project?.remove();
  });

  test("is refused by preview in the words of up, until it is handed over", async () => {
    const [preview, up] = [await exits(2, nestor("preview")), await exits(2, nestor("up", "--yes"))];
    expect(preview.stderr.split("\n").at(-1)).toContain("--take-over all");
    expect(up.stderr.split("\n").at(-1)).toBe(preview.stderr.split("\n").at(-1));
  });

  test("the plan lists what is adopted, changed, kept and left", async () => {
    // What `stack adopt` does once it has bound the hosts, of which there is none here.
    const stack = project.stack("site");
    for (const { name, plan } of ownObjectsOnly("site", project.root)) {
      const [{ perimeter }, objects] = [plan(stack.topology), ownObjects(plan(stack.topology))];
      const refs = await unowned(server.kubectl, name, footprintOf(perimeter, objects));
      writeTakeOver(stack, await surveyTakeOver(server.kubectl, name, objects, readTakeOver(stack)));
      await handOverFields(server.kubectl, objects);
      await handOver(server.kubectl, name, refs);
    }
    const { stdout } = await succeeds(nestor("preview"));
    for (const line of [
      /adopt persistentvolumeclaim registry\/registry-pvc/,
      /change deployment gitea\/gitea: .*its pods restart/,
      /keep deployment mlflow\/mlflow spec\.selector/,
      /mlflow: it stays at MLflow 3.4.0 \(nestor has 3.19.0\)/,
      /keep storageclass rook-ceph-block-replicated parameters/,
      /ceph: kept as it is, with Rook 1.19.6 \(nestor has 1.19.10\), Ceph 20.2.1 .*keys of generation 1 .*--upgrade ceph/,
      /dataops: kept as it is, with CloudNativePG 1.29.1 \(nestor has 1.30.0\)\. /,
      /keep secret gitea\/gitea-admin data\.password/,
      /leave networkpolicy gitea\/allow-gitea/,
      /leave secret mlflow\/sh\.helm.*Helm's record/,
    ])
      expect(stdout).toMatch(line);
    expect(stdout).not.toContain(original.GITEA_LOGIN.password);
  });

  test("the first up mounts what needs Ceph and PostgreSQL, and writes nothing to either", async () => {
    const versioned = () =>
      Promise.all([
        get("cephcluster", "rook-ceph/rook-ceph"),
        get("deployment", "rook-ceph/rook-ceph-operator"),
        get("deployment", "cnpg-system/cnpg-controller-manager"),
        get("cluster", "postgres/pg"),
      ]);
    const untouched = await versioned();
    before = await uids();
    port = (await get("service", "gitea/gitea-http-nodeport")).spec.ports[0].nodePort;
    await succeeds(nestor("up", "--yes"));
    expect(await versioned()).toEqual(untouched);
    expect(await get("cephblockpool", "rook-ceph/rook-ceph-block-replicated-pool")).toBeDefined();
    expect(atob((await get("secret", "mlflow/mlflow-pg-auth")).data["postgresql-password"])).toBe("of-the-original");
  });

  test("an upgrade waits for a healthy Ceph, and its plan has both versions and the restarts", async () => {
    const cluster = { resource: "cephcluster", namespace: "rook-ceph", name: "rook-ceph" };
    const report = (health: string, details: object) =>
      server.writeStatus(cluster, { phase: "Ready", ceph: { health, details } });
    const osd = original.operator("rook-ceph/rook-ceph-osd-0", "quay.io/ceph/ceph:v20.2.1");
    await server.apply({ ...osd, metadata: { ...osd.metadata, labels: { app: "rook-ceph-osd" } } });
    for (const place of [
      "rook-ceph/rook-ceph-operator",
      "rook-ceph/rook-ceph-osd-0",
      "cnpg-system/cnpg-controller-manager",
    ])
      await server.markRolledOut({
        resource: "deployment",
        namespace: place.split("/")[0],
        name: place.split("/")[1]!,
      });
    await server.writeStatus(
      { resource: "cluster", namespace: "postgres", name: "pg" },
      { phase: "Cluster in healthy state" },
    );
    const insecure = { AUTH_INSECURE_SERVICE_KEY_TYPE: { severity: "HEALTH_ERR", message: "old keys" } };
    await report("HEALTH_ERR", { ...insecure, PG_DEGRADED: { severity: "HEALTH_WARN", message: "12 pgs" } });
    expect((await exits(2, nestor("up", "--yes", "--upgrade", "ceph"))).stderr).toMatch(/healthy first: .*PG_DEGRADED/);

    await report("HEALTH_ERR", { PG_DEGRADED: null });
    const { stdout } = await succeeds(nestor("preview", "--upgrade", "ceph,dataops"));
    for (const line of [
      /upgrade Rook 1.19.6 → 1.19.10: .*restart/,
      /upgrade Ceph 20.2.1 → 20.2.4: .*OSDs.*restart/,
      /upgrade Ceph's keys of generation 1 → 2: .*HEALTH_ERR/,
      /upgrade CloudNativePG 1.29.1 → 1.30.0: .*instances restart/,
      /keep cephcluster rook-ceph\/rook-ceph spec\.storage: .*useAllNodes/,
      /change cephcluster rook-ceph\/rook-ceph: .*spec\.healthCheck/,
      /keep cluster postgres\/pg spec\.storage\.size: "600Gi".*sizes\.postgres\.storage/,
      /keep secret postgres\/pg-role-mlflow data\.password/,
    ])
      expect(stdout).toMatch(line);
  });

  test("a namespace that was open stays so until it has all its policies", async () => {
    const watch = new AbortController();
    let events = "";
    const args = ["get", "networkpolicy", "-n", "rook-ceph", "--watch", "--output-watch-events", "--no-headers"];
    const watching = server.kubectl.attempt(args, {
      signal: watch.signal,
      timeoutSeconds: 400,
      onOutput: (text) => (events += text),
    });
    await succeeds(nestor("up", "--yes", "--upgrade", "ceph,dataops"));
    watch.abort();
    await watching;
    const seen = [...events.matchAll(/^(ADDED|DELETED) +(\S+)/gm)].map(([, type, name]) => `${type} ${name}`);
    expect([seen[0], seen.at(-1)]).toEqual(["ADDED nestor-taking-over", "DELETED nestor-taking-over"]);
    expect(seen).toContain("ADDED default-deny");
  });

  test("up replaces nothing, changes no password, and leaves nothing of the old pods' settings", async () => {
    const { cephVersion, security } = (await get("cephcluster", "rook-ceph/rook-ceph")).spec;
    expect([cephVersion.image, security.cephx.daemon.keyGeneration]).toEqual(["quay.io/ceph/ceph:v20.2.4", 2]);
    expect(await uids()).toEqual(expect.arrayContaining(before));
    expect(atob((await get("secret", "gitea/gitea-admin")).data.password)).toBe(original.GITEA_LOGIN.password);
    expect(atob((await get("secret", "postgres/pg-role-mlflow")).data.password)).toBe("of-the-original");
    expect((await get("cluster", "postgres/pg")).spec.storage.size).toBe("600Gi");
    expect((await get("service", "gitea/gitea-http-nodeport")).spec.ports).toMatchObject([{ nodePort: port }]);
    const { containers } = (await get("cronjob", "registry/registry-gc")).spec.jobTemplate.spec.template.spec;
    expect(containers.map(({ name }) => name)).toEqual(["registry-gc"]);
    expect((await get("deployment", "gitea/gitea")).spec.template.spec.volumes.map(({ name }) => name)).toEqual([
      "data",
      "settings",
      "tmp",
    ]);
    expect(project.read(statePath("site"))).not.toContain("of-the-original");
    expect(fs.readFileSync(path.join(project.stack("site").folder, "take-over.json"), "utf8")).not.toContain(
      "the-original",
    );
    await succeeds(nestor("preview", "--detailed-exitcode"));
  });

  test("a Secret that is deleted comes back with the password that it had", async () => {
    await server.kubectl.run(["delete", "secret", "gitea-admin", "-n", "gitea"]);
    await succeeds(nestor("up", "--yes"));
    expect(atob((await get("secret", "gitea/gitea-admin")).data.password)).toBe(original.GITEA_LOGIN.password);
  });
});
