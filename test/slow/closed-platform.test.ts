// The platform's real programs, as a prod stack on one server with two interfaces. The cases share one mount, and none
// needs another to have passed.
import execa from "execa";
import fs from "node:fs";
import { stringify } from "yaml";
import { closeConnections } from "../../adapters/hosts/ssh";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { linkInto } from "../../adapters/upstream/mirror/fill";
import { digestInRegistry } from "../../components/phases/buildkit/builds";
import { taggedImage } from "../../model/upstream/images";
import { CLOSED_PLATFORM, piecesFor } from "../support/closed-platform";
import { rewrite, soon, up } from "../support/day-two";
import { AS_LOGGED, currentMlflow, LOG_RUN, READ_RUN } from "../support/mlflow";
import { benchOf, type Bench } from "../support/mounted";
import { expectAlertmanagerToTell, expectSilence } from "../support/platform-alerts";
import { createProject, succeeds } from "../support/project";
import { startReceivers, type Receivers } from "../support/receivers";
import { MISSING_SOURCES, platformCache } from "../support/running-platform";
import { expectDatabasePasswordToRotate } from "../support/shipping-checks";
import { given } from "../support/skip";
import { accessOf, basic, portsOf, startServers, type Servers } from "../support/two-networks";

const MINUTES = 60_000;
jest.setTimeout(6 * MINUTES);

const NODE = "srv1";
const [DAGSTER, MLFLOW, MAILPIT, GITEA] = ["dagster-webserver", "mlflow-tracking", "mailpit-ui", "gitea-ui"];
/** The API server, the kubelet, and the health checks of kube-proxy and of the policy agent. Only the firewall closes these. */
const OF_KUBERNETES = [6443, 10250, 10256, 20244];

let servers: Servers;
let receivers: Receivers;
let prod: Bench;
let kubectl: Kubectl;
let urls: Record<string, string>;
let passwords: Record<string, string>;
/** It takes minutes of waiting, so it runs beside the rotations. */
let telling: Promise<void>;

async function printState(namespaces: string[]) {
  const show = async (...args: string[]) => {
    const { stdout, stderr } = await kubectl.attempt(args, { timeoutSeconds: 15 });
    return `$ kubectl ${args.join(" ")}\n${(stdout + stderr).slice(-8000)}`;
  };
  const pods = (await kubectl.list("pod")).filter(({ metadata }) => namespaces.includes(metadata.namespace!));
  const logs = pods.map(({ metadata: { namespace, name } }) =>
    show("logs", "-n", namespace!, name, "--all-containers", "--prefix", "--tail=20"),
  );
  const warnings = show("get", "events", "-A", "--field-selector=type=Warning", "--sort-by=.lastTimestamp");
  console.log((await Promise.all([show("get", "pods", "-A"), warnings, ...logs])).join("\n"));
}

/** A case that fails also prints the pods, the warnings, and the logs of those namespaces. */
function check(title: string, namespaces: string[], body: () => Promise<unknown>) {
  test(title, async () => {
    await body().catch(async (error: unknown) => {
      await printState(namespaces).catch(console.log);
      throw error;
    });
  });
}

/** The status and the body, so that a failure shows both. */
async function ask(id: string, method: string, path: string, headers: object = {}, body?: object) {
  const answer = await fetch(urls[id] + path, {
    method,
    headers: { "content-type": "application/json", ...headers },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
  return `${answer.status} ${await answer.text()}`;
}

const login = (id: string) => basic(passwords[id]);
/** As a browser on the UI's own page sends it. */
const fromItsPage = (id: string) => ({ ...login(id), origin: urls[id] });

/** With no login, with another UI's password, and from another site's page. */
async function expectRefused(id: string, method: string, path: string, body?: object) {
  const strangers = [{}, login(GITEA), { ...login(id), origin: "http://example.org" }];
  expect(await Promise.all(strangers.map((headers) => ask(id, method, path, headers, body)))).toEqual(
    [/^401/, /^401/, /^403/].map((status) => expect.stringMatching(status)),
  );
}

/** MLflow's own client, which is given nothing but the file that `access` writes. */
async function asDeveloper(script: string, name: string) {
  const { root, env } = prod.project;
  await succeeds(prod.nestor("access", "--write-env", ".env.nestor"));
  const own = { MLFLOW_DISABLE_TELEMETRY: "true", MLFLOW_HTTP_REQUEST_MAX_RETRIES: "1" };
  const command = ["-ec", 'set -a; . ./.env.nestor; exec "$0/python" -P -c "$@"', await currentMlflow(), script, name];
  const options = { cwd: root, env: { ...env, ...own }, timeout: 2 * MINUTES, reject: false, all: true };
  return (await succeeds(execa("bash", command, options))).stdout;
}

given(
  MISSING_SOURCES.length === 0,
  `${MISSING_SOURCES.join(", ")} in the cache`,
  describe,
)("the platform on a prod server with two interfaces", () => {
  beforeAll(async () => {
    const env = { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test", XDG_CACHE_HOME: await platformCache() };
    prod = benchOf(createProject(), "prod", env);
    servers = await startServers([NODE]);
    receivers = await startReceivers(servers.ownAddress);
    const supply = await servers.supply([taggedImage("busybox")]);
    const own = { ssh: { user: servers.user, key: servers.key }, nodes: servers.nodes };
    rewrite(prod, stringify({ ...supply, ...receivers.keys(supply), ...own, ...CLOSED_PLATFORM }));
    linkInto(servers.mirrorFolder, await piecesFor(prod.project.stack(prod.name), env.XDG_CACHE_HOME));
    console.log((await up(prod)).all);
    kubectl = await clusterOf(prod.project.stack(prod.name));
    ({ urls, passwords } = await accessOf(prod));
  }, 20 * MINUTES);

  afterAll(async () => {
    try {
      await closeConnections(prod.project.stack(prod.name));
    } finally {
      await Promise.all([servers?.stop(), receivers?.stop()]);
      prod.project.remove();
      fs.rmSync(prod.env.XDG_CACHE_HOME!, { recursive: true });
    }
  });

  check("Prometheus, Alertmanager, the registry and PostgreSQL have no port on the node", [], async () => {
    expect(Object.keys(urls).sort()).toEqual([DAGSTER, GITEA, "mailpit-smtp", MAILPIT, MLFLOW, "portal-ui"]);
    const open = (await kubectl.list<any>("service")).filter(({ spec }) => spec.type !== "ClusterIP");
    expect(open.map(({ metadata }) => metadata.labels?.["nestor/exposed"] ?? metadata.name).sort()).toEqual(
      Object.keys(urls)
        .filter((id) => id !== "mailpit-smtp")
        .sort(),
    );
  });

  check("Dagster takes a mutation only with its password", ["dagster"], async () => {
    const reload = { query: "mutation { reloadWorkspace { __typename } }" };
    await expectRefused(DAGSTER, "POST", "/graphql", reload);
    const byLink = `/graphql?query=${encodeURIComponent(reload.query)}`;
    expect(await ask(DAGSTER, "GET", byLink, login(DAGSTER))).toMatch(/^403/);
    expect(await ask(DAGSTER, "POST", "/graphql", fromItsPage(DAGSTER), reload)).toMatch(/^200 .*"Workspace"/);
    expect(await ask(DAGSTER, "GET", "/runs", login(DAGSTER))).toMatch(/^200 [^]*<html/);
  });

  check("MLflow takes an experiment only with its password", ["mlflow"], async () => {
    const [create, body] = ["/ajax-api/2.0/mlflow/experiments/create", { name: "mine" }];
    await expectRefused(MLFLOW, "POST", create, body);
    // A name can be taken once.
    expect(await ask(MLFLOW, "POST", create, fromItsPage(MLFLOW), body)).toMatch(/^200 [^]*experiment_id/);
    expect(await ask(MLFLOW, "GET", "/", login(MLFLOW))).toMatch(/^200 [^]*<html/);
  });

  check("Mailpit's inbox is emptied only with its password", ["mail"], async () => {
    const mail = { From: { Email: "a@example.org" }, To: [{ Email: "b@example.org" }], Subject: "precious" };
    const messages = (method: string) => ask(MAILPIT, method, "/api/v1/messages", fromItsPage(MAILPIT));
    expect(await ask(MAILPIT, "POST", "/api/v1/send", login(MAILPIT), mail)).toMatch(/^200/);
    await expectRefused(MAILPIT, "DELETE", "/api/v1/messages");
    expect(await messages("GET")).toContain("precious");
    expect(await messages("DELETE")).toMatch(/^200/);
    expect(await messages("GET")).not.toContain("precious");
  });

  check("Gitea shows and takes nothing with no login", ["gitea"], async () => {
    const create = (headers: object) => ask(GITEA, "POST", "/api/v1/user/repos", headers, { name: "mine" });
    expect(await create({})).toMatch(/^40[13]/);
    expect(await ask(GITEA, "GET", "/api/v1/repos/search")).toMatch(/^40[13]/);
    expect(await create({ authorization: `Basic ${btoa(`atlas-admin:${passwords[GITEA]}`)}` })).toMatch(/^201/);
  });

  check("the portal only reads, and shows no password", ["portal"], async () => {
    const pages = await Promise.all(["/", "/api/endpoints"].map((path) => ask("portal-ui", "GET", path)));
    expect(pages).toEqual(Array(2).fill(expect.stringMatching(/^200 [^]*MLflow/)));
    expect(Object.keys(passwords).filter((id) => pages.join().includes(passwords[id]!))).toEqual([]);
    expect(await ask("portal-ui", "POST", "/api/endpoints", {}, {})).toMatch(/^405/);
  });

  check("on the public interface, only SSH and Kubernetes' own ports answer", [], async () => {
    const listeners = await servers.exec(NODE, ["ss", "-Hltnp"]);
    const listening = [...listeners.matchAll(/:(\d+) /g)].map(([, port]) => Number(port));
    const open = await servers.openOutside([...new Set([...listening, ...portsOf(urls)])]);
    console.log(`Open on the public interface: ${open}\n${listeners}`);
    expect(open.filter((port) => !OF_KUBERNETES.includes(port))).toEqual([22]);
  });

  check("a stray pod can neither run privileged nor push an image", ["registry"], async () => {
    const start = (...flags: string[]) => {
      const pod = ["client", "-n", "stray", `--image=${taggedImage("busybox")}`, ...flags];
      return kubectl.attempt(["run", ...pod, "--command", "--", "sleep", "86400"]);
    };
    const request = async (...args: string[]) => {
      const wget = ["timeout", "4", "wget", "-S", "-O-", ...args];
      const { stdout, stderr } = await kubectl.attempt(["exec", "-n", "stray", "client", "--", ...wget]);
      return stdout + stderr;
    };
    const upload = (service: string) => request("--post-data=x", `http://${service}.registry/v2/app/blobs/uploads/`);
    await kubectl.run(["create", "namespace", "stray"]);
    await soon(() => kubectl.run(["get", "serviceaccount", "default", "-n", "stray"]), 20);
    try {
      expect((await start("--privileged")).stderr).toContain("violates PodSecurity");
      expect(await start()).toMatchObject({ exitCode: 0 });
      await soon(
        async () => expect(await request("http://registry.registry/v2/mlflow/tags/list")).toContain(" 200"),
        40,
      );
      expect(await upload("registry")).toContain("HTTP/1.1 405");
      expect(await upload("registry-push")).not.toContain("HTTP/1.1");
    } finally {
      await kubectl.attempt(["delete", "pod", "client", "-n", "stray", "--now"]);
    }
  });

  check("the shared BuildKit pushes under the registry's long name", ["buildkit", "registry"], async () => {
    const build =
      "cd /tmp && printf 'FROM scratch\\nCOPY Dockerfile /\\n' >Dockerfile && buildctl --addr tcp://127.0.0.1:1234 build " +
      "--frontend dockerfile.v0 --local context=. --local dockerfile=. " +
      "--output type=image,name=registry.registry.svc.cluster.local:80/app:1,push=true";
    await kubectl.run(["exec", "-n", "buildkit", "deployment/buildkitd", "--", "sh", "-c", build], {
      timeoutSeconds: 60,
    });
    expect(await digestInRegistry(kubectl, { name: "app", tag: "1" })).toMatch(/^sha256:/);
  });

  check("with the file of --write-env, MLflow's client logs a run and reads its model", ["mlflow"], async () => {
    expect(await asDeveloper(`${LOG_RUN}\n${READ_RUN}`, "documented")).toContain(AS_LOGGED);
  });

  check("the healthy platform has sent nothing", ["monitoring"], async () => {
    try {
      await expectSilence(prod, receivers, NODE);
    } finally {
      telling = expectAlertmanagerToTell(prod, receivers);
      // A later case awaits it.
      telling.catch(() => undefined);
    }
  });

  check("PostgreSQL refuses MLflow's old password after a rotation, and MLflow serves", ["postgres", "mlflow"], () =>
    expectDatabasePasswordToRotate(prod),
  );

  check("MLflow's UI refuses its old password after a rotation, and takes the one of access", ["mlflow"], async () => {
    const create = (headers: object) =>
      ask(MLFLOW, "POST", "/api/2.0/mlflow/experiments/create", headers, { name: "after" });
    await succeeds(prod.nestor("secrets", "rotate", `login-${MLFLOW}`, "--yes"));
    const now = (await accessOf(prod)).passwords[MLFLOW];
    expect(await create(login(MLFLOW))).toMatch(/^401/);
    expect(await create(basic(now))).toMatch(/^200 [^]*experiment_id/);
  });

  check(
    "Alertmanager reaches the mail relay and the webhook",
    ["monitoring"],
    () => telling ?? expectAlertmanagerToTell(prod, receivers),
  );

  check("a last preview is empty, and status finds no UI open", [], async () => {
    const [, { stdout }] = await Promise.all([
      succeeds(prod.nestor("preview", "--detailed-exitcode")),
      prod.nestor("status", "--json"),
    ]);
    expect(JSON.parse(stdout).problems.filter(({ id }: any) => id.startsWith("open/"))).toEqual([]);
  });
});
