// What can't change in place, against a real API server with the real CRDs. The tests run in order.
import fs from "node:fs";
import path from "node:path";
import { handOver, unowned } from "../../adapters/kube/perimeter/hand-over";
import { handOverFields, surveyTakeOver } from "../../adapters/kube/take-over";
import { readTakeOver, writeTakeOver } from "../../adapters/stack/take-over";
import { footprintOf } from "../../model/phase/footprint";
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
      storage: { backend: "ceph" },
      ceph: { data_device_glob: "/dev/vd[b-c]" },
      layers: ["gitops", "mlflow"],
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
      /keep storageclass rook-ceph-block-replicated parameters/,
      /keep cephcluster rook-ceph\/rook-ceph spec\.storage: .*useAllNodes/,
      /change cephcluster rook-ceph\/rook-ceph: .*spec\.healthCheck/,
      /keep cluster postgres\/pg spec\.storage\.size: "600Gi".*sizes\.postgres\.storage/,
      /keep secret gitea\/gitea-admin data\.password/,
      /keep secret postgres\/pg-role-mlflow data\.password/,
      /leave networkpolicy gitea\/allow-gitea/,
      /leave secret mlflow\/sh\.helm.*Helm's record/,
    ])
      expect(stdout).toMatch(line);
    expect(stdout).not.toContain(original.GITEA_LOGIN.password);
  });

  test("up replaces nothing, changes no password, and leaves nothing of the old pods' settings", async () => {
    const before = await uids();
    const port = (await get("service", "gitea/gitea-http-nodeport")).spec.ports[0].nodePort;
    await succeeds(nestor("up", "--yes"));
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
