// `nestor access` and the portal's bundle, against a real API server.
import execa from "execa";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { exposureOf } from "../../components/bricks/exposure";
import { phase } from "../../components/phases/portal";
import { ownObjects } from "../../model/phase/plan-contents";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";
import type { LiveService } from "../../model/phase/live-objects";

const PASSWORD = "it's a $ecret";
const nodes = [{ name: "cp1", roles: ["control", "worker"], address: "127.0.0.1" }];
const lab = topologyText({ machines: { driver: "existing" }, nodes, layers: ["gitops", "dataops", "portal"] });
const project = createProject({ topologies: { lab, unmounted: lab } });
const access = (...args: string[]) => project.nestor(["access", "-s", "lab", ...args]);
let api: ApiServer;
let giteaPort: number;

const object = (kind: string, namespace: string | undefined, name: string, body = {}, apiVersion = "v1") => ({
  apiVersion,
  kind,
  metadata: { namespace, name },
  ...body,
});

function readyPodBehind(namespace: string, name: string) {
  const metadata = { namespace, name, labels: { "kubernetes.io/service-name": name } };
  const endpoints = [{ addresses: ["10.244.0.9"], nodeName: "cp1", conditions: { ready: true } }];
  return { apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice", metadata, addressType: "IPv4", endpoints };
}

beforeAll(async () => {
  api = await startApiServer();
  const stack = project.stack("lab");
  await api.bind(stack);
  await api.addNode("cp1");
  // Ready as far as Kubernetes knows, and first by name, but nothing listens there.
  await api.addNode("a-stopped", { address: "127.0.0.2" });
  await api.apply(
    ...ownObjects(phase.plan(stack.topology)),
    ...["gitea", "postgres"].map((name) => object("Namespace", undefined, name)),
    object("Service", "gitea", "gitea-http", { spec: { ports: [{ port: 80 }] } }),
    object("Service", "postgres", "pg-rw", { spec: { ports: [{ port: 5432 }] } }),
    ...exposureOf(stack.topology, "gitea-ui").objects,
    ...["gitea-http", "gitea-http-nodeport"].map((name) => readyPodBehind("gitea", name)),
    readyPodBehind("postgres", "pg-rw"),
    object("Secret", "gitea", "gitea-admin", { stringData: { username: "renamed", password: PASSWORD } }),
    object("Secret", "postgres", "pg-role-pgvector", { stringData: { username: "pgvector", password: PASSWORD } }),
  );
  const service = await api.kubectl.get<LiveService>({
    resource: "service",
    namespace: "gitea",
    name: "gitea-http-nodeport",
  });
  giteaPort = service!.spec.ports![0]!.nodePort!;
}, 180_000);

afterAll(async () => {
  await api?.stop();
  project.remove();
});

describe("access", () => {
  test("gives the URL of a node that answers", async () => {
    const gitea = net.createServer((socket) => socket.end()).listen(giteaPort, "127.0.0.1");
    await once(gitea, "listening");
    const { stdout } = await succeeds(access("--json")).finally(() => gitea.close());
    expect(JSON.parse(stdout).endpoints).toEqual(
      expect.arrayContaining([
        { id: "gitea-ui", url: `http://127.0.0.1:${giteaPort}`, verdict: "match" },
        { id: "postgres-rw", url: null, verdict: "match" },
        { id: "portal-ui", url: null, verdict: "drift" },
        { id: "argocd-ui", url: null, verdict: "missing" },
      ]),
    );
    expect(stdout).not.toContain("mlflow");
  });

  test("prints passwords only on request, with the login that the cluster holds", async () => {
    const plain = await succeeds(access());
    expect(plain.all).not.toContain(PASSWORD);
    expect(plain.stdout).toContain("gitea-ui: Its port does not answer from this machine");
    const { stdout } = await succeeds(access("--passwords"));
    expect(stdout).toMatch(/gitea-ui +renamed +it's a \$ecret/);
    expect(stdout).toMatch(/argocd-ui +not in the cluster/);
    expect((await exits(2, access("--passwords", "--json"))).stdout).toBe("");
  });

  const HEADER = "# From `nestor access -s other`. It may hold a password: keep it out of Git.\n";

  test.each(["POSTGRES_HOST=mine\n", `${HEADER}API_KEY=mine\n`])("spares an env file with %j", async (text) => {
    project.write(".env", text);
    expect((await exits(2, access("--write-env", ".env"))).stderr).toContain(
      ".env has lines that nestor did not write",
    );
    expect(project.read(".env")).toBe(text);
  });

  test("writes an env file that only its owner reads, even over one that all could", async () => {
    const file = path.join(project.root, "app.env");
    fs.writeFileSync(file, `${HEADER}MLFLOW_TRACKING_URI=old\n`, { mode: 0o644 });
    expect((await succeeds(access("--write-env", "app.env"))).all).not.toContain(PASSWORD);
    expect(fs.statSync(file).mode & 0o777).toBe(0o600);
    const { stdout } = await execa("sh", [
      "-c",
      '. "$0"; echo "$POSTGRES_HOST|$POSTGRES_PASSWORD|$MLFLOW_TRACKING_URI"',
      file,
    ]);
    expect(stdout).toBe(`pg-rw.postgres.svc.cluster.local|${PASSWORD}|`);
  });

  test("gives the push URL once Gitea has a token, and says why not before", async () => {
    expect((await succeeds(access("--write-env", "app.env"))).stderr).toContain("GITEA_PUSH_URL is left out");
    await api.apply(object("Secret", "gitea", "gitea-push", { stringData: { password: "t0ken" } }));
    await succeeds(access("--write-env", "app.env"));
    expect(project.read("app.env")).toMatch(/^GITEA_PUSH_URL=http:..nestor-push:t0ken@.*\/atlas\/atlas\.git$/m);
  });

  test("names what is wrong with a request", async () => {
    expect((await exits(2, access("gitae"))).stderr).toMatch(/no endpoint gitae.*gitea-ui/);
    expect((await exits(1, access("--write-env", "topologies"))).stderr).toContain("Cannot write topologies");
    expect((await exits(1, access("postgres-rw", "--forward"))).stderr).toContain(
      "Cannot reach service/pg-rw in postgres",
    );
    expect((await exits(1, project.nestor(["access", "-s", "unmounted"]))).stderr).toContain("has no cluster yet");
  });

  test("gives up on a cluster that answers nothing", async () => {
    api.freeze();
    const { stdout, stderr } = await exits(1, access("--json")).finally(() => api.thaw());
    expect(stderr).toContain("does not answer");
    expect(stdout).toBe("");
  });
});

test("the bundle runs on its own role, which reads no Secret, and reports a role that is gone", async () => {
  const folder = path.join(project.home, "pod");
  const configMap = await api.kubectl.get<{ data: object }>({
    resource: "configmap",
    namespace: "portal",
    name: "portal",
  });
  const token = await api.kubectl.run(["create", "token", "portal", "-n", "portal"]);
  const files = { ...configMap!.data, token, "ca.crt": fs.readFileSync(path.join(api.folder, "apiserver.crt")) };
  fs.mkdirSync(folder);
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), content);
  const server = new URL(JSON.parse(fs.readFileSync(api.kubeconfig, "utf8")).clusters[0].cluster.server);
  const env = {
    KUBERNETES_SERVICE_HOST: server.hostname,
    KUBERNETES_SERVICE_PORT: server.port,
    ACCOUNT_FOLDER: folder,
    PORT: "0",
  };
  const portal = execa(process.execPath, [path.join(folder, "server.js")], { env, reject: false });
  try {
    const port = /\d+/.exec(String(await once(portal.stdout!, "data")))![0];
    const load = async () =>
      (await fetch(`http://127.0.0.1:${port}/api/endpoints`)).json() as Promise<{
        endpoints?: object[];
        error?: string;
      }>;
    expect((await load()).endpoints).toContainEqual(expect.objectContaining({ id: "gitea-ui", verdict: "match" }));
    const asPortal = ["--as", "system:serviceaccount:portal:portal"];
    expect((await api.kubectl.attempt(["get", "secrets", "-n", "portal", ...asPortal])).stderr).toContain("Forbidden");

    await api.kubectl.run(["delete", "clusterrolebinding", "portal-read"]);
    // The API server's authorizer learns of it a moment later.
    let report = await load();
    while (!report.error) report = await load();
    expect(report).toEqual({ error: expect.stringMatching(/HTTP 403: .*cannot list/) });
  } finally {
    portal.kill();
    await portal;
  }
});

test("UIs on a public address are refused until the file says who may come", async () => {
  // With no record, a preview dials nothing.
  const nodes = [{ name: "cp1", roles: ["control", "worker"], address: "192.0.2.1", private_address: "11.0.0.1" }];
  const preview = (exposition = {}) => {
    project.write(
      "topologies/public.yaml",
      topologyText({ target_kind: "prod", nodes, layers: ["portal"], exposition }),
    );
    return project.nestor(["preview", "-s", "public"], { env: { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" } });
  };
  expect((await exits(2, preview())).stderr).toMatch(/cp1: .*public address 11.0.0.1.*exposition.allow_from/);
  expect((await succeeds(preview({ allow_from: ["10.0.2.0/24"] }))).stdout).toContain("1 DaemonSet");
}, 180_000);
