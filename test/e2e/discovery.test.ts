import { parse } from "yaml";
import { withEngineLock } from "../../adapters/engine/locks";
import { plansOf } from "../../components/catalogue";
import { ownObjects } from "../../model/phase/plan-contents";
import { sequenceOf } from "../../model/phase/sequence";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";

const NODES = [
  { name: "cp1", roles: ["control", "worker"] },
  { name: "node1", roles: ["worker"] },
];
const BENCH = { machines: { driver: "sandbox" }, nodes: NODES };
const STALE = `# Our lab.
target_kind: bench
machines: { driver: sandbox }

nodes:
    - name: cp1      # the first
      roles: [control, worker]

layers:
    - registry       # for builds
    - obs            # one day
`;

let server: ApiServer;
let project: Project;
const nestor = (line: string) => project.nestor(line.split(" "));
const liveReplicas = async (name: string) =>
  (await server.kubectl.get<{ spec: { replicas: number } }>({ resource: "deployment.apps", namespace: name, name }))
    ?.spec.replicas;

beforeAll(async () => {
  server = await startApiServer();
  const mounted = topologyText({ ...BENCH, layers: ["registry", "portal"], exposition: { mode: "hostport" } });
  project = createProject({ topologies: { lab: mounted } });
  const objects = [...plansOf(project.stack("lab").topology).values()].flatMap(ownObjects);
  const portal = objects.find(({ kind, metadata }) => kind === "Deployment" && metadata.name === "portal");
  const { metadata, spec } = (portal?.spec as { template: { metadata: object; spec: object } }).template;
  await Promise.all([server.bind(project.stack("lab")), ...NODES.map(({ name }) => server.addNode(name))]);
  await server.apply(
    ...objects.filter(({ kind }) => kind === "Namespace"),
    ...objects.filter(({ kind }) => ["Deployment", "Service", "StorageClass", "PersistentVolumeClaim"].includes(kind)),
    { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name: "portal", namespace: "portal" }, spec },
    {
      apiVersion: "v1",
      kind: "Node",
      metadata: { name: "cp1", labels: { "node-role.kubernetes.io/control-plane": "" } },
    },
    // A layer's namespace is not the layer.
    ...["monitoring", "shop"].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: "kube-system", name: "kubeadm-config" },
      data: { ClusterConfiguration: "networking: {podSubnet: 10.32.0.0/16, serviceSubnet: 10.96.0.0/12}" },
    },
  );
}, 180_000);

afterAll(async () => {
  await server?.stop();
  project?.remove();
});

test("discover writes a file with the stack's sequence", async () => {
  await succeeds(nestor("discover -s lab -o topologies/found.yaml"));
  const { topology, warnings } = project.stack("found");
  expect(sequenceOf(topology)).toEqual(sequenceOf(project.stack("lab").topology));
  expect(topology).toMatchObject({ nodes: NODES, exposition: "hostport", network: { podCidr: "10.32.0.0/16" } });
  expect([topology.disposable, warnings]).toEqual([false, []]);
  expect(project.read("topologies/found.yaml")).toContain("# Namespaces of no phase: shop.");
  await exits(2, nestor("discover -s lab -o topologies/found.yaml"));
});

test("discover reads a cluster that no stack knows, as prod", async () => {
  const stranger = createProject();
  const { stdout } = await succeeds(stranger.nestor(["discover", "--kubeconfig", server.kubeconfig])).finally(
    stranger.remove,
  );
  expect(parse(stdout)).toMatchObject({
    target_kind: "prod",
    nodes: NODES.map((node) => ({ ...node, address: "127.0.0.1" })),
    layers: ["storage-simple", "registry", "portal"],
  });
});

test("refresh edits only what differs, and only when told", async () => {
  project.write("topologies/lab.yaml", STALE);
  const { stdout } = await succeeds(nestor("refresh -s lab --dry-run"));
  expect(stdout).toContain("+    - portal");
  expect(stdout).toContain("monitoring is declared, and not on the cluster (kept without --prune)");
  await exits(2, nestor("refresh -s lab"));
  expect(project.read("topologies/lab.yaml")).toBe(STALE);

  await succeeds(nestor("refresh -s lab --prune --yes"));
  expect(project.read("topologies/lab.yaml")).toBe(
    STALE.replace("worker]\n", "worker]\n    - name: node1\n      roles: [worker]\n").replace(/obs .*/, "portal") +
      "exposition:\n  mode: hostport\nnetwork:\n  pod_cidr: 10.32.0.0/16\n",
  );
});

test("scale fits what can spread, in the file and on the cluster", async () => {
  const file = topologyText({ ...BENCH, layers: ["registry", "portal"] });
  project.write("topologies/lab.yaml", file);
  await server.addNode("down", { ready: false });
  expect((await succeeds(nestor("scale -s lab"))).stdout).toMatch(/registry +1 +1 +1 +only one node can mount/);
  expect([project.read("topologies/lab.yaml"), await liveReplicas("portal")]).toEqual([file, 1]);

  await withEngineLock(project.stack("lab"), async () => {
    expect((await exits(2, nestor("scale -s lab --apply"))).stderr).toContain("another run holds the stack");
  });
  expect([project.read("topologies/lab.yaml"), await liveReplicas("portal")]).toEqual([file, 1]);

  await succeeds(nestor("scale -s lab --apply"));
  expect(project.read("topologies/lab.yaml")).toBe(`${file}replicas:\n  portal: 2\n`);
  expect([await liveReplicas("portal"), await liveReplicas("registry")]).toEqual([2, 1]);
});

test("on a stopped cluster, each says so and writes nothing", async () => {
  const before = project.read("topologies/lab.yaml");
  await server.stop();
  for (const line of ["discover -s lab", "refresh -s lab --prune --yes", "scale -s lab --apply"]) {
    expect(await exits(1, nestor(line))).toMatchObject({
      stdout: "",
      stderr: expect.stringContaining("does not answer"),
    });
  }
  expect(project.read("topologies/lab.yaml")).toBe(before);
});
