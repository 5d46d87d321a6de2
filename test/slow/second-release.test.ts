// A sandbox that 0.2.0 mounted, with a CRD that holds an object, a chart's random password and the user's phase of its
// manual, meets this release.
import { resolveVersion } from "../../model/topology/versions";
import { rewrite, sandboxText, soon, up, versionsOf } from "../support/day-two";
import { goBackWithOwnPhase, hasFirstRelease, SECOND_RELEASE } from "../support/first-release";
import { benchOf, type Bench } from "../support/mounted";
import { bareChanges, pendingActions, statePath } from "../support/plans";
import { createProject, succeeds } from "../support/project";

jest.setTimeout(900_000);

const ROTAS = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: rotas.example.org }
spec:
  group: example.org
  names: { kind: Rota, plural: rotas }
  scope: Namespaced
  versions:
    - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }
---
{ apiVersion: example.org/v1, kind: Rota, metadata: { name: week } }`;

const PASSWORD =
  "{ apiVersion: v1, kind: Secret, metadata: { name: drawn }, stringData: { password: '{{ randAlphaNum 20 }}' } }";

const SITE = {
  layers: ["registry"],
  addons: [
    { name: "rotas", namespace: "rotas", manifests: ["rotas.yaml"] },
    { name: "db", chart: "db" },
  ],
};

(hasFirstRelease ? describe : describe.skip)("a stack of 0.2.0 (needs the repository's history)", () => {
  let bench: Bench;
  const read = (kinds: string, fields: string) =>
    bench.kubectl("get", kinds, "-A", "-o", `jsonpath={range .items[*]}{.kind} {.metadata.name} ${fields}{"\\n"}{end}`);
  const look = async () => ({
    objects: (await read("crd,rotas,namespaces,pvc,pv,deployments,services", "{.metadata.uid}")).replace(
      /\nService registry-push .*/,
      "",
    ),
    secrets: (await read("secrets", "{.metadata.uid} {.data}"))
      .split("\n")
      .filter((line) => !/bootstrap-token|nestor\.release/.test(line))
      .join("\n")
      // The settings of the registry, which restarts once, hold no password.
      .replace(/^(Secret registry \S+) .*/m, "$1"),
    containers: (await read("pods", "{.status.containerStatuses[*].containerID}")).replace(/^Pod registry-.*\n?/gm, ""),
  });
  let before: Awaited<ReturnType<typeof look>>;

  beforeAll(async () => {
    const project = createProject({ topologies: { old: sandboxText(["cp1"], SITE) } });
    bench = benchOf(project, "old");
    const comeForward = await goBackWithOwnPhase(project, SECOND_RELEASE);
    project.write("rotas.yaml", ROTAS);
    project.write("db/Chart.yaml", "{ apiVersion: v2, name: db, version: 1.0.0 }");
    project.write("db/templates/secret.yaml", PASSWORD);
    await up(bench);
    before = await look();
    comeForward();
  });

  afterAll(async () => {
    await bench?.tearDown();
    bench?.project.remove();
  });

  test("bare pulumi plans no replacement, and deletes only a wait", async () => {
    const changes = (await bareChanges(bench.project, "old")).map(({ op, urn }) => `${op} ${urn.split("::").at(-1)}`);
    expect(changes).toEqual(expect.arrayContaining(["create kube-system/nestor.release.db.db", "create rotas/crds"]));
    expect(changes.filter((change) => !/^(create|update) /.test(change))).toEqual(["delete rotas/wait/definitions"]);
  });

  test("`up` keeps every object, password and container but the registry's, and leaves nothing to do", async () => {
    expect(before.objects).toContain("Rota week");
    expect(before.secrets).toContain("Secret token");
    expect(before.secrets).toContain("Secret drawn");
    await up(bench);
    expect(await look()).toEqual(before);
    expect(bench.project.read(statePath("old"))).not.toContain("openAPIV3Schema");
    expect(await pendingActions(bench.project, "old")).toEqual({});
  });

  test("its next upgrade of Kubernetes moves containerd too, as the plan says, and keeps the data", async () => {
    const inRegistry = (script: string) =>
      bench.kubectl("exec", "-n", "registry", "deploy/registry", "-c", "registry", "--", "sh", "-c", script);
    await inRegistry("echo precious >/var/lib/registry/kept");
    rewrite(bench, sandboxText(["cp1"], { ...SITE, kubernetes: { version: "1.35" } }));
    expect((await succeeds(bench.nestor("preview"))).stdout).toMatch(/containerd on cp1 goes from 2\.2\S* to 2\.3/);
    await up(bench);
    expect(await versionsOf(bench)).toEqual([resolveVersion("1.35", "bundle")]);
    expect(await read("nodes", "{.status.nodeInfo.containerRuntimeVersion}")).toMatch(/containerd:\/\/v?2\.3\./);
    expect(await soon(() => inRegistry("cat /var/lib/registry/kept"))).toBe("precious");
    expect(await look()).toMatchObject({ objects: before.objects, secrets: before.secrets });
  });
});
