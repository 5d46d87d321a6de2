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
import { buildJob } from "../../components/phases/buildkit/build-job";
import { image, pinnedReferences, pinOf } from "../../model/upstream/images";
import { outsidePerimeter } from "../../model/phase/perimeter";
import { placeholdersIn } from "../../model/phase/placeholders";
import { ownObjects } from "../../model/phase/plan-contents";
import type { Topology } from "../../model/topology/types";
import { wholePlatform } from "../support/platforms";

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

  test("a rollback finds all that Argo CD makes from the toy, but for Dagster's own workspace", () => {
    const files = Object.values(seedOf(local, "toy").files);
    const objects = files.flatMap((text) => parseAllDocuments(text).map((document) => document.toJS()));
    const unlabelled = objects.filter(({ metadata }) => metadata.labels?.["nestor/phase"] !== "gitops-seed");
    expect(outsidePerimeter(planOf("gitops-seed", local).perimeter, objects)).toEqual([]);
    expect(unlabelled.map(({ metadata }) => metadata.name)).toEqual(["dagster-workspace"]);
  });
});

describe("image builds", () => {
  const order = tasksOf(imageBuilds(local, "dataops"))[0].input;
  const job = (architecture: "amd64" | "arm64"): any[] =>
    buildJob(
      order,
      order.builds.find(({ name }: any) => name === "marquez"),
      architecture,
    );

  test("amd64 copies the upstream image, arm64 builds a commit, and both push what pods name", () => {
    const [[recipe, copy], [, build]] = [job("amd64"), job("arm64")] as [any[], any[]];
    const output = `--output=type=image,name=${builtImage(RECIPES.marquez).reference},push=true`;
    expect(recipe.data.Dockerfile).toBe("FROM docker.io/marquezproject/marquez:0.51.1\n");
    expect(copy.spec.template.spec.containers[0].args).toContain(output);
    expect(build.spec.template.spec.containers[0].args).toEqual([expect.stringMatching(/\.git#[0-9a-f]{40}$/), output]);
  });

  test("a build touches nothing of its node", () => {
    expect(JSON.stringify(job("arm64"))).not.toMatch(/hostPath|hostNetwork|hostPID|"privileged"/);
  });
});
