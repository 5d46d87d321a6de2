import { parseAllDocuments } from "yaml";
import { bucketFor } from "../../components/bricks/buckets";
import { RECIPES } from "../../components/phases/dataops/images";
import { gitea } from "../../components/phases/gitops/gitea";
import { builtImage, imageBuilds } from "../../components/bricks/image-builds";
import { mailpit } from "../../components/phases/monitoring/mailpit";
import { mergeBricks, type Brick } from "../../components/bricks/merge";
import { seaweedfs } from "../../components/phases/monitoring/seaweedfs";
import { seedOf } from "../../components/phases/gitops-seed/seed-repository";
import { podOf } from "../../components/bricks/workload";
import { builtInPhase } from "../../components/catalogue";
import { buildJob, type BuildSite } from "../../components/phases/buildkit/build-job";
import { image, pinnedReferences, pinOf } from "../../model/upstream/images";
import { outsidePerimeter } from "../../model/phase/perimeter";
import { allPhases } from "../../model/phase/registry";
import { placeholdersIn } from "../../model/phase/placeholders";
import { ownObjects } from "../../model/phase/plan-contents";
import type { Topology } from "../../model/topology/types";
import { PLAIN_SITE, wholePlatform } from "../support/platforms";

const [local, ceph] = [wholePlatform("local-path"), wholePlatform("ceph")];
const prod = wholePlatform("ceph", { target_kind: "prod" });
const planOf = (name: string, topology: Topology) => builtInPhase(name).plan(topology);
const ofKind = (brick: Brick, kind: string): any[] =>
  ownObjects(mergeBricks(brick)).filter((object) => object.kind === kind);
const tasksOf = (brick: Brick): any[] => brick.steps!.flatMap((step) => (step.kind === "tasks" ? step.tasks : []));

test("images carry their digest from the internet, and their tag alone from a bundle", () => {
  expect(image({ supply: "internet" }, "registry")).toMatch(
    /^docker\.io\/library\/registry:3\.1\.1@sha256:[0-9a-f]{64}$/,
  );
  expect(image({ supply: "bundle" }, "registry")).toBe("docker.io/library/registry:3.1.1");
  expect([...pinnedReferences().values()].filter((pinned) => !/^v?\d/.test(pinOf(pinned).tag))).toEqual([]);
});

test.each([
  [local, "local-path"],
  [ceph, "rook-ceph-block-replicated"],
])("claims follow the backend (%#)", (topology, storageClass) => {
  const claims = [gitea(topology), planOf("registry", topology), planOf("gitea-runner", topology)].flatMap((brick) =>
    ofKind(brick, "PersistentVolumeClaim"),
  );
  expect(claims.map(({ spec }) => spec.storageClassName)).toEqual(Array(3).fill(storageClass));
});

test("local-path is the default class only on its own backend", () => {
  const annotations = [local, ceph].map(
    (topology) => ofKind(planOf("storage-simple", topology), "StorageClass")[0].metadata.annotations,
  );
  expect(annotations.flatMap(Object.values)).toEqual(["true", "false"]);
  expect(tasksOf(planOf("storage-simple", ceph))).toEqual([]);
});

test("on Ceph a bucket's name and keys are read from its claim, and there is no SeaweedFS", () => {
  const bucket = bucketFor(ceph, {
    claim: "loki-buckets",
    bucket: "loki-chunks",
    namespace: "monitoring",
    secret: "loki-s3-creds",
  });
  const read = Object.values<string>(ofKind(bucket, "Secret")[0].stringData).flatMap(placeholdersIn);
  const keys = read.map(
    ({ name }) => tasksOf(bucket).find((task) => task.name === name && task.secretOutput).input.key,
  );
  expect(keys).toEqual(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "BUCKET_NAME"]);
  expect(ofKind(seaweedfs(ceph), "Deployment")).toEqual([]);
});

test("replicas that share a claim stay on one node, and those with a host port fit the nodes", () => {
  const scaled = wholePlatform("local-path", { replicas: { gitea: 2, registry: 3, mailpit: 5 } });
  const specs = [gitea(scaled), planOf("registry", scaled), mailpit(scaled)].map(
    (brick) => ofKind(brick, "Deployment")[0].spec,
  );
  expect(specs.map(({ replicas }) => replicas)).toEqual([2, 3, 3]);
  expect(specs.map(({ template }) => Boolean(template.spec.affinity?.podAffinity))).toEqual([true, true, false]);
});

test.each([
  ["nodeport", [1025], "baseline"],
  ["hostport", [3000, 1025, 8025], "privileged"],
  ["none", [], "baseline"],
])("with exposition %s the host ports are %j, and Gitea's namespace is %s", (mode, hostPorts, level) => {
  const topology = wholePlatform("local-path", { exposition: { mode } });
  const both = mergeBricks(gitea(topology), mailpit(topology));
  const ports = ofKind(both, "Deployment").flatMap(({ spec }) => spec.template.spec.containers[0].ports);
  expect(ports.flatMap(({ hostPort }) => hostPort ?? [])).toEqual(hostPorts);
  expect(ofKind(both, "Namespace")[0].metadata.labels["pod-security.kubernetes.io/enforce"]).toBe(level);
});

test("a variable's text is not expanded by the kubelet", () => {
  const resources = { cpu: "1", memory: "1", memoryLimit: "1" };
  const pod: any = podOf({
    namespace: "a",
    name: "b",
    image: "c",
    uid: 1,
    resources,
    env: { TEXT: "$(HOME) costs $5" },
  });
  expect(pod.containers[0].env).toEqual([{ name: "TEXT", value: "$$(HOME) costs $5" }]);
});

describe("the seed", () => {
  test("each variant is refused on the other kind", () => {
    expect(() => seedOf(prod, "toy")).toThrow(/^Refused: the toy repository is for benches/);
    expect(() => seedOf(local, "apps")).toThrow(/^Refused: the app-of-apps is for prod/);
  });

  test("a bench gets the toy's application, and prod a root application whose repository is never removed", () => {
    const [toy, apps] = [planOf("gitops-seed", local), planOf("gitops-seed", prod)];
    expect(ofKind(toy, "Application")).toMatchObject([
      { metadata: { name: "atlas-workflows" }, spec: { project: "atlas", destination: { namespace: "dagster" } } },
    ]);
    expect(ofKind(apps, "Application")[0].spec.source.repoURL).toBe(ofKind(apps, "AppProject")[0].spec.sourceRepos[0]);
    expect([toy, apps].map((plan) => tasksOf(plan)[0].undo)).toEqual(["remove-repository", undefined]);
  });

  test("a rollback finds all that Argo CD makes from the toy", () => {
    const files = Object.values(seedOf(local, "toy").files);
    const objects = files.flatMap((text) => parseAllDocuments(text).map((document) => document.toJS()));
    const unlabelled = objects.filter(({ metadata }) => metadata.labels?.["nestor/phase"] !== "gitops-seed");
    expect(outsidePerimeter(planOf("gitops-seed", local).perimeter, objects)).toEqual([]);
    expect(unlabelled.map(({ metadata }) => metadata.name)).toEqual([]);
  });
});

describe("image builds", () => {
  const job = (name: string, where: Partial<BuildSite> = {}, topology = local): any[] => {
    const order = tasksOf(imageBuilds(topology, "dataops"))[0].input;
    const build = order.builds.find((one: any) => one.name === name);
    return buildJob(order, build, { ...PLAIN_SITE, site: topology.site, ...where });
  };
  const containerOf = ([, { spec }]: any[]) => spec.template.spec.containers[0];

  test("amd64 copies Marquez's image, arm64 builds a commit, and both push what pods name", () => {
    const [copy, build] = [job("marquez"), job("marquez", { architecture: "arm64" })];
    const output = `--output=type=image,name=${builtImage(RECIPES.marquez).reference},push=true`;
    expect(copy[0].stringData.Dockerfile).toBe("FROM docker.io/marquezproject/marquez:0.51.1\n");
    expect(containerOf(copy).args).toContain(output);
    expect(containerOf(build).args).toEqual([expect.stringMatching(/\.git#[0-9a-f]{40}$/), expect.anything(), output]);
  });

  test.each([
    ["marquez", "eclipse-temurin:17"],
    ["marquez-web", "node:18-alpine"],
  ])("on arm64, %s is built on a digest of %s, unless a mirror names it by its tag", (name, base) => {
    const pinsOf = (topology: Topology) =>
      containerOf(job(name, { architecture: "arm64" }, topology)).args.filter((arg) =>
        arg.startsWith("--opt=context:"),
      );
    const pin = `^--opt=context:${base}=docker-image://docker.io/library/${base}@sha256:[0-9a-f]{64}$`;
    expect(pinsOf({ ...local, supply: "internet" })).toEqual([expect.stringMatching(pin)]);
    expect(pinsOf({ ...local, supply: "bundle" })).toEqual([]);
  });

  test("a build touches nothing of its node, and has none of its search domains", () => {
    expect(JSON.stringify(job("dagster"))).not.toMatch(/hostPath|hostNetwork|hostPID|"privileged"/);
    const { dnsPolicy, dnsConfig } = job("dagster")[1].spec.template.spec;
    expect([dnsPolicy, dnsConfig.nameservers]).toEqual(["None", ["10.96.0.10"]]);
  });

  test("Python images pin every package and their base, alike on both architectures", () => {
    const recipes = allPhases().flatMap(({ builds = [] }) => builds.filter(({ wheels }) => wheels));
    expect(recipes.map(({ name, version }) => `${name} ${version}`)).toEqual(["dagster 1.13.7", "mlflow 3.19.0"]);
    for (const { wheels, sources } of recipes) {
      expect(wheels!.filter((pin) => !/^[\w.-]+==[\w.]+$/.test(pin))).toEqual([]);
      expect(sources.arm64).toEqual(sources.amd64);
      expect(wheels!.filter((pin) => !JSON.stringify(sources.amd64).includes(`${pin} --hash=sha256:`))).toEqual([]);
      expect(sources.amd64).toEqual({
        dockerfile: expect.stringMatching(/^FROM \S+@sha256:.*--no-deps.*--require-hashes/s),
      });
    }
  });

  test("a build goes through the site's proxy and mirrors, whose ports its policy opens", () => {
    const registries = { "docker.io": { mirror: "https://harbor.example.org/v2/hub" } };
    const site = { proxy: "http://proxy.example.org:3128", mirror: "http://192.0.2.5:8080", registries };
    const topology = wholePlatform("local-path", { site });
    const objects = job("dagster", { noProxy: ["registry"] }, topology);
    const { Dockerfile, "buildkitd.toml": settings } = objects[0].stringData;
    expect(Dockerfile).toMatch(/^FROM [^@]+\n/);
    expect(settings).toContain('[registry."docker.io"]\n  mirrors = ["harbor.example.org/hub","192.0.2.5:8080"]');
    for (const host of ["192.0.2.5:8080", "registry:80", "registry.registry.svc.cluster.local:80"])
      expect(settings).toContain(`[registry."${host}"]\n  http = true`);
    expect(containerOf(objects).env).toContainEqual({ name: "HTTPS_PROXY", value: site.proxy });
    expect(containerOf(objects).args.join(" ")).toMatch(
      /NO_PROXY=registry .*PIP_FIND_LINKS=http:..192.0.2.5:8080.wheels/,
    );
    const policy = ofKind(imageBuilds(topology, "dataops"), "NetworkPolicy").at(-1);
    expect(policy.spec.egress[0].ports.map(({ port }: any) => port)).toEqual([80, 443, 3128, 8080]);
  });
});
