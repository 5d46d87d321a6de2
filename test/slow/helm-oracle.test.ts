// Ten well-known charts are installed and then upgraded, by Helm on one API server and by nestor on another.
import execa from "execa";
import { toolPath } from "../../adapters/system/project";
import { clusterReader } from "../../adapters/kube/chart-reader";
import { parseManifests } from "../../adapters/upstream/sources/manifest-text";
import { leavesOf } from "../../model/engine/diff";
import { builtInKinds, distinctKinds } from "../../model/upstream/charts/kinds";
import { startApiServer, type ApiServer } from "../support/api-server";
import { POPULAR_CHARTS } from "../support/popular-charts";
import { createProject, succeeds } from "../support/project";
import { given } from "../support/skip";
import { topologyText } from "../support/topology";
import { PROGRAM_WITHOUT_NODES, Workloads } from "../support/workloads";

jest.setTimeout(1_500_000);

type Chart = (typeof POPULAR_CHARTS)[number];
type Stage = "values" | "changed";
/** Each field of each object, by `Kind namespace/name path`. */
type Fields = Map<string, unknown>;

const CLUSTER_WIDE = [
  ...["customresourcedefinitions", "clusterroles", "clusterrolebindings", "ingressclasses", "priorityclasses"],
  ...["apiservices", "mutatingwebhookconfigurations", "validatingwebhookconfigurations", "storageclasses"],
];
const OF_THE_SERVER =
  / (status\b|metadata\.(uid|resourceVersion|generation|creationTimestamp)$|spec\.clusterIPs?$|.*\.nodePort$)|controller-uid/;
const MARKS = new RegExp(
  [
    /^Secret \S+\/(sh\.helm|nestor)\.release\./,
    /(labels|annotations)\["(nestor|pulumi\.com|meta\.helm\.sh)\//,
    /^CustomResourceDefinition .*helm\.sh\/resource-policy/,
    / metadata\.labels\["app\.kubernetes\.io\/managed-by"\]$/,
  ]
    .map(({ source }) => source)
    .join("|"),
);
const DRAWING = ["jupyterhub", "harbor", "grafana", "minio"];

const charts = POPULAR_CHARTS.filter(({ isCached }) => isCached);
const project = createProject({ index: PROGRAM_WITHOUT_NODES });
const servers = {} as Record<"helm" | "nestor", ApiServer>;
const seen = {} as Record<Stage, Record<"helm" | "nestor", { fields: Fields; jobs: string[] }>>;
/** The fields that differ between two runs of `helm template`. */
const drawn = new Set<string>();

function fieldsOf(objects: any[]): Fields {
  const entries = objects.flatMap((object) => {
    const name = `${object.kind} ${object.metadata.namespace ?? ""}/${object.metadata.name}`;
    return [...leavesOf(object)].map(
      ([at, { value }]) => [`${name} ${at.replace(/^stringData/, "data")}`, value] as const,
    );
  });
  return new Map(entries.filter(([field]) => !OF_THE_SERVER.test(field) && !MARKS.test(field)));
}

async function helm(verb: string[], chart: Chart, stage: Stage) {
  const args = [...verb, chart.name, chart.archive, "--namespace", chart.name, "--values", "-"];
  const env = { ...project.env, KUBECONFIG: servers.helm.kubeconfig };
  return (await execa(toolPath("helm"), args, { env, input: JSON.stringify(chart[stage]) })).stdout;
}

async function noteDraws(chart: Chart, stage: Stage) {
  const render = async () => {
    const objects: any[] = await parseManifests(await helm(["template"], chart, stage), chart.name);
    const placed = objects
      .filter(Boolean)
      .map((it) => ({ ...it, metadata: { namespace: chart.name, ...it.metadata } }));
    return fieldsOf(placed);
  };
  const [one, other] = [await render(), await render()];
  for (const [field, value] of one) if (JSON.stringify(value) !== JSON.stringify(other.get(field))) drawn.add(field);
}

async function after(server: ApiServer, work: () => Promise<unknown>) {
  const workloads = new Workloads(server);
  await workloads.during(work());
  const kinds = (await server.kubectl.namespacedKinds()).filter((kind) => !/^(event|lease|endpoint)/.test(kind));
  const objects = await server.kubectl.list([...kinds, ...CLUSTER_WIDE]);
  // Each server has its own CA and port.
  const own = objects.filter(
    ({ metadata }) => !["extension-apiserver-authentication", "kubernetes"].includes(metadata.name),
  );
  return { fields: fieldsOf(own), jobs: workloads.jobs };
}

async function mountBoth(stage: Stage) {
  const addons = charts.map(({ name, chart, [stage]: values }) => ({ name, chart, values, timeout: "8m" }));
  project.write("topologies/lab.yaml", topologyText({ disposable: true, addons }));
  for (const chart of charts.filter(({ name }) => DRAWING.includes(name))) await noteDraws(chart, stage);
  seen[stage] = {
    nestor: await after(servers.nestor, () => succeeds(project.nestor(["up", "--yes", "-s", "lab"]))),
    helm: await after(servers.helm, async () => {
      for (const chart of charts) await helm(["upgrade", "--install", "--create-namespace"], chart, stage);
    }),
  };
}

function differences(stage: Stage) {
  const { helm, nestor } = seen[stage];
  return [...new Set([...helm.fields.keys(), ...nestor.fields.keys()])].flatMap((field) => {
    const [theirs, ours] = [helm, nestor].map(({ fields }) =>
      drawn.has(field) && fields.has(field) ? "drawn" : JSON.stringify(fields.get(field)),
    );
    return theirs === ours ? [] : `${field}: Helm has ${theirs?.slice(0, 200)}, nestor has ${ours?.slice(0, 200)}`;
  });
}

const ofChart = (name: string) => (text: string) => new RegExp(`(^|\\s)${name}/`).test(text);

beforeAll(async () => {
  for (const tool of ["helm", "nestor"] as const) servers[tool] = await startApiServer({ callsWebhooks: false });
  project.write("topologies/lab.yaml", topologyText({ disposable: true }));
  await servers.nestor.bind(project.stack("lab"));
  await servers.nestor.addNode("node1");
});

afterAll(async () => {
  await Promise.all(Object.values(servers).map((server) => server.stop()));
  project.remove();
});

test("with no cluster, a chart sees the kinds that a new one serves", async () => {
  const { gitVersion } = JSON.parse(await servers.nestor.kubectl.raw("/version"));
  const { kinds } = (await clusterReader(project.stack("lab")))!;
  expect(distinctKinds(builtInKinds(gitVersion))).toEqual(distinctKinds(kinds));
});

describe.each<[string, Stage]>([
  ["an install", "values"],
  ["an upgrade", "changed"],
])("%s", (_, stage) => {
  given(
    charts.length > 0,
    "every chart",
    test,
  )("gives the objects that Helm gives, and leaves nothing to do", async () => {
    await mountBoth(stage);
    const preview = await project.nestor(["preview", "--detailed-exitcode", "-s", "lab"]);
    expect([differences(stage), preview.exitCode && preview.all]).toEqual([[], 0]);
  });

  for (const { name, chart, isCached } of POPULAR_CHARTS) {
    given(
      isCached,
      `the chart ${name} ${chart.version}`,
      test,
    )(`of ${name} runs Helm's hooks, and keeps its draws`, () => {
      const { helm, nestor } = seen[stage];
      expect([...nestor.fields.keys()].filter(ofChart(name)).length).toBeGreaterThan(50);
      expect(nestor.jobs.filter(ofChart(name))).toEqual(helm.jobs.filter(ofChart(name)));
      const secrets = [...drawn].filter((field) => field.startsWith(`Secret ${name}/`));
      expect(secrets.length > 0).toBe(DRAWING.includes(name));
      if (stage === "values") return;
      const before = seen.values.nestor.fields;
      expect(secrets.filter((field) => !before.get(field) || before.get(field) !== nestor.fields.get(field))).toEqual(
        [],
      );
    });
  }
});
