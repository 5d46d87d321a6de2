// The platform's real programs on two sandbox nodes, with policies enforced. The tests follow one cluster, in order.
import execa from "execa";
import { randomUUID, X509Certificate } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import { clusterOf } from "../../adapters/kube/credentials";
import { readKey } from "../../adapters/kube/keys";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { digestInRegistry } from "../../components/phases/buildkit/builds";
import { toyWorkflows } from "../../components/phases/gitops-seed/toy-workflows";
import { image } from "../../model/upstream/images";
import { launchChromium, loadUntil } from "../support/browser";
import { keepCalling, rewrite, soon, up } from "../support/day-two";
import { benchOf, tracesOnHost, type Bench } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";
import { MISSING_SOURCES, platformCache, platformText } from "../support/running-platform";
import { shippingChecks } from "../support/shipping-checks";
import { given } from "../support/skip";

const MINUTES = 60_000;
jest.setTimeout(8 * MINUTES);

let bench: Bench;
let kubectl: Kubectl;

const run = (...args: string[]) => kubectl.run(args, { timeoutSeconds: 60 });
const apply = (object: object) => kubectl.run(["apply", "-f", "-"], { input: JSON.stringify(object) });
const json = async (...args: string[]) => JSON.parse((await succeeds(bench.nestor(...args, "--json"))).stdout);
const urlOf = async (id: string): Promise<string> =>
  (await json("access")).endpoints.find((one: any) => one.id === id).url.replace(/\/$/, "");

async function ask(url: string, body?: object): Promise<any> {
  const post = body && { method: "POST", body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  return (await fetch(url, post)).json();
}

async function primary() {
  const cluster = await kubectl.get<any>({ resource: "cluster.postgresql.cnpg.io", namespace: "postgres", name: "pg" });
  return cluster.status.currentPrimary as string;
}

const sql = async (pod: string, statement: string) =>
  (await run("exec", "-n", "postgres", pod, "-c", "postgres", "--", "psql", "pgvector", "-qAtc", statement)).trim();

async function prometheus(path: string) {
  const inPod = ["exec", "-n", "monitoring", "prometheus-kube-prometheus-stack-prometheus-0", "-c", "prometheus"];
  return JSON.parse(await run(...inPod, "--", "wget", "-qO-", `http://localhost:9090/api/v1/${path}`)).data;
}

async function seeInChromium(url: string, text: string) {
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    await loadUntil(page, url, "#root");
    await soon(async () => expect(await page.innerText("body")).toContain(text));
  } finally {
    await browser.close();
  }
}

async function expectSettled() {
  const { phases } = await json("preview");
  expect(phases.filter(({ action }: any) => action !== "none")).toEqual([]);
  const { checks } = JSON.parse((await bench.nestor("audit", "--json")).stdout);
  expect(checks.filter(({ status }: any) => status === "fail")).toEqual([]);
}

given(
  MISSING_SOURCES.length === 0,
  `${MISSING_SOURCES.join(", ")} in the cache`,
  describe,
)("the platform on local-path", () => {
  beforeAll(async () => {
    const project = createProject({ topologies: { platform: platformText() } });
    bench = benchOf(project, "platform", { XDG_CACHE_HOME: await platformCache() });
    console.log((await up(bench)).all);
    kubectl = await clusterOf(project.stack("platform"));
  }, 25 * MINUTES);

  afterAll(async () => {
    await bench.tearDown();
    bench.project.remove();
    fs.rmSync(bench.env.XDG_CACHE_HOME!, { recursive: true });
  });

  test("a second run has nothing to do, and the audit finds no fault", expectSettled);

  test("what is left out has no object and no endpoint", async () => {
    const ids = (await json("access")).endpoints.map(({ id }: any) => id);
    expect(ids).toEqual(expect.arrayContaining(["dagster-webserver", "mlflow-tracking", "gitea-ui"]));
    const everything = await run("get", "namespaces,deployments,statefulsets,services", "-A", "-o", "name");
    const portal = await (await fetch(await urlOf("portal-ui"))).text();
    expect(portal).toContain("MLflow");
    expect([ids, everything, portal].join()).not.toMatch(/grafana|loki|argo|marquez|barman|state-metrics/i);
  });

  test("cert-manager issues a certificate under the internal authority", async () => {
    const issuerRef = { kind: "ClusterIssuer", name: "internal-ca" };
    const spec = { secretName: "wiki", dnsNames: ["wiki.example.org"], issuerRef };
    await apply({ apiVersion: "cert-manager.io/v1", kind: "Certificate", metadata: { name: "wiki" }, spec });
    const read = async (namespace: string, name: string) =>
      new X509Certificate(await readKey(kubectl, { resource: "secret", namespace, name }, "tls.crt"));
    const issued = await soon(() => read("default", "wiki"));
    expect(issued.checkHost("wiki.example.org")).toBeDefined();
    expect(issued.verify((await read("cert-manager", "root-ca-secret")).publicKey)).toBe(true);
  });

  test("PostgreSQL has pgvector, and is shut to a namespace that has no flow to it", async () => {
    expect(await sql(await primary(), "select '[3,4]'::vector <-> '[0,0]'")).toBe("5");
    const isReadyFrom = async (namespace: string) => {
      // A policy reaches a new pod a moment after it has started.
      const command = ["sh", "-c", "sleep 8; pg_isready -h pg-rw.postgres -U nobody; true"];
      const client = image(bench.project.stack(bench.name).topology, "wait-for-db");
      await run(
        "run",
        "client",
        "-n",
        namespace,
        `--image=${client}`,
        "--restart=Never",
        "--command",
        "--",
        ...command,
      );
      await run("wait", "-n", namespace, "pod/client", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=50s");
      return run("logs", "-n", namespace, "client").finally(() => run("delete", "pod", "client", "-n", namespace));
    };
    expect(await Promise.all(["mlflow", "default"].map(isReadyFrom))).toEqual([
      expect.stringContaining("accepting connections"),
      expect.stringContaining("no response"),
    ]);
  });

  test("Dagster's egress is verified against a host outside the cluster: this machine", async () => {
    const { address } = Object.values(os.networkInterfaces())
      .flat()
      .find((one) => one?.family === "IPv4" && !one.internal)!;
    const outside = net.createServer((socket) => socket.on("error", () => undefined).end());
    await once(outside.listen(443, address), "listening");
    rewrite(bench, platformText({ network: { egress_probe: address } }));
    await up(bench).finally(() => outside.close());
    rewrite(bench, platformText());
    expect(bench.project.read(`.nestor/stacks/${bench.name}/logs/dataops.log`)).toContain(
      "is open with its policy and shut without",
    );
  });

  test("a failover loses no committed row, even while the replicas get nothing", async () => {
    const old = await primary();
    await sql(old, "create table written (id int)");
    const insert = (id: number) => {
      const psql = ["psql", "pgvector", "-c", `insert into written values (${id})`];
      return kubectl.attempt(["exec", "-n", "postgres", old, "-c", "postgres", "--", ...psql], { timeoutSeconds: 4 });
    };
    const writer = keepCalling(async (id) => (await insert(id)).exitCode === 0);
    await soon(async () => expect(writer.outcomes.filter(Boolean).length).toBeGreaterThan(5));
    const senders = (await sql(old, "select pid from pg_stat_replication")).split("\n");
    await run("exec", "-n", "postgres", old, "-c", "postgres", "--", "kill", "-STOP", ...senders);
    const before = writer.outcomes.length;
    await soon(async () => expect(writer.outcomes.length).toBeGreaterThan(before + 2));
    await writer.stop();
    expect(writer.outcomes.slice(before + 1)).not.toContain(true);
    await kubectl.attempt(["exec", "-n", "postgres", old, "-c", "postgres", "--", "kill", "-KILL", ...senders]);
    await run("delete", "pod", "-n", "postgres", old, "--force");

    const rows = await soon(async () => {
      expect(await primary()).not.toBe(old);
      expect(await sql(await primary(), "select pg_is_in_recovery()")).toBe("f");
      return (await sql(await primary(), "select id from written")).split("\n").map(Number);
    }, 240);
    expect(rows).toEqual(expect.arrayContaining(writer.outcomes.flatMap((isCommitted, id) => (isCommitted ? id : []))));
    await up(bench);
  });

  test("volumes grow in place, and preview refuses to shrink one", async () => {
    const claims = async () =>
      (await kubectl.list<any>("persistentvolumeclaim")).map(({ metadata, status }) => ({
        uid: metadata.uid,
        size: `${metadata.name.replace(/-(db-.*|\d+)$/, "")} ${status.capacity.storage}`,
      }));
    const before = await claims();
    const sizes = { postgres: { storage: "6GiB" }, registry: { storage: "2TiB" }, prometheus: { storage: "12GiB" } };
    rewrite(bench, platformText({ sizes }));
    await up(bench);
    const after = await claims();
    expect(after.map(({ uid }) => uid)).toEqual(before.map(({ uid }) => uid));
    expect(after.filter(({ size }, index) => size !== before[index]!.size).map(({ size }) => size)).toEqual([
      "prometheus-kube-prometheus-stack-prometheus 12Gi",
      ...["pg 6Gi", "pg 6Gi", "pg 6Gi", "registry-pvc 2Ti"],
    ]);
    expect(Number(await sql(await primary(), "select count(*) from written"))).toBeGreaterThan(5);

    rewrite(bench, platformText({ sizes: { ...sizes, postgres: {} } }));
    expect((await exits(1, bench.nestor("preview"))).all).toContain("Set sizes.postgres.storage to 6Gi or more");
    rewrite(bench, platformText({ sizes }));
  });

  test("every target is up, PostgreSQL's alerts have their series, and an alert arrives in Mailpit", async () => {
    await soon(async () => {
      const { activeTargets } = await prometheus("targets");
      expect(activeTargets.filter(({ health }: any) => health !== "up")).toEqual([]);
      const pools = new Set(activeTargets.map(({ scrapePool }: any) => scrapePool.split("/")[2]));
      const monitors = await kubectl.list("servicemonitor,podmonitor");
      expect([...pools].sort()).toEqual(monitors.map(({ metadata }) => metadata.name).sort());
    }, 150);
    const { groups } = await prometheus("rules");
    const { rules } = groups.find(({ name }: any) => name === "postgres");
    for (const metric of new Set<string>(rules.flatMap(({ query }: any) => query.match(/cnpg_\w+/g)))) {
      await soon(async () => expect((await prometheus(`query?query=${metric}`)).result).not.toEqual([]));
    }

    const spec = { groups: [{ name: "trial", interval: "5s", rules: [{ alert: "DiskIsWarm", expr: "vector(1)" }] }] };
    await apply({ apiVersion: "monitoring.coreos.com/v1", kind: "PrometheusRule", metadata: { name: "trial" }, spec });
    const inbox = `${await urlOf("mailpit-ui")}/api/v1/messages`;
    await soon(async () => expect(JSON.stringify((await ask(inbox)).messages)).toContain("DiskIsWarm"), 240);
  });

  test("the shared BuildKit builds an image into the registry", async () => {
    const build =
      "cd /tmp && printf 'FROM scratch\\nCOPY Dockerfile /\\n' > Dockerfile && buildctl --addr tcp://127.0.0.1:1234 build " +
      "--frontend dockerfile.v0 --local context=. --local dockerfile=. --output type=image,name=registry:80/app:1,push=true";
    await run("exec", "-n", "buildkit", "deployment/buildkitd", "--", "sh", "-c", build);
    expect(await digestInRegistry(kubectl, { name: "app", tag: "1" })).toMatch(/^sha256:/);
  });

  test("Dagster finds an application's code location, runs its job in a pod, and shows the run", async () => {
    const { files } = toyWorkflows("trial");
    await kubectl.run(["apply", "-f", "-"], { input: Object.values(files).join("---\n") });
    const url = await urlOf("dagster-webserver");
    const graphql = async (query: string) => (await ask(`${url}/graphql`, { query })).data;
    const selector = 'repositoryLocationName: "toy", repositoryName: "__repository__", jobName: "__ASSET_JOB"';
    const runId = await soon(async () => {
      const launch = `launchRun(executionParams: {selector: {${selector}}}) { ... on LaunchRunSuccess { run { id } } }`;
      return (await graphql(`mutation { ${launch} }`)).launchRun.run.id;
    }, 240);
    await soon(async () => {
      const { runOrError } = await graphql(`{ runOrError(runId: "${runId}") { ... on Run { status } } }`);
      expect(runOrError.status).toBe("SUCCESS");
    }, 180);
    expect(await run("get", "jobs", "-n", "dagster", "-o", "name")).toContain(`dagster-run-${runId}`);
    await seeInChromium(`${url}/runs`, runId.slice(0, 8));
  });

  test("MLflow stores a run, keeps its artifact in S3, and shows it", async () => {
    const [url, name] = [await urlOf("mlflow-tracking"), randomUUID()];
    const { info } = (await ask(`${url}/api/2.0/mlflow/runs/create`, { experiment_id: "0", run_name: name })).run;
    const key = `0/${info.run_id}/artifacts/model.txt`;
    const artifact = `${url}/api/2.0/mlflow-artifacts/artifacts/${key}`;
    expect((await fetch(artifact, { method: "PUT", body: "weights" })).status).toBe(200);
    expect(await (await fetch(artifact)).text()).toBe("weights");
    const inStore = ["exec", "-n", "s3", "deployment/seaweedfs", "--", "wget", "-qO-"];
    expect(await run(...inStore, `http://127.0.0.1:8888/buckets/mlflow-artifacts/${key}`)).toBe("weights");
    await seeInChromium(`${url}/#/experiments/0/runs/${info.run_id}`, name);
  });

  shippingChecks(() => bench);

  const ON_TOP = ["mlflow", "dataops", "buildkit", "gitops", "portal"];

  test.each([
    ["the layers on top", ON_TOP],
    ["all layers", [...ON_TOP, "registry", "monitoring", "cert-manager", "storage-simple"]],
  ])(
    "%s are rolled back one by one, with no finalizer forced, and mounted again",
    async (_, layers) => {
      for (const layer of layers) await succeeds(bench.nestor("rollback", layer, "--yes"));
      const logs = await execa("grep", ["-r", "forcing.*held by", ".nestor"], {
        cwd: bench.project.root,
        reject: false,
      });
      expect(logs.stdout).toBe("");
      expect(await run("get", "crds", "-o", "name")).not.toContain("cnpg");
      await up(bench);
      await expectSettled();
    },
    25 * MINUTES,
  );

  test("destroy leaves nothing", async () => {
    const { id } = bench.record()!;
    await succeeds(bench.nestor("destroy", "--yes"));
    expect(await tracesOnHost(id)).toEqual([]);
  });
});
