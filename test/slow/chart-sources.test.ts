// A chart behind a login, in a real OCI registry and in a Helm repository, and then in a bundle.
import execa from "execa";
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import path from "node:path";
import { requestUrl } from "../../adapters/kube/node-urls";
import { packageRoot, toolPath } from "../../adapters/system/project";
import { poll } from "../../adapters/system/wait";
import { ensureTools } from "../../adapters/toolchain";
import { freePorts } from "../support/api-server";
import { chartArchive, emptySourceCache } from "../support/charts";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(300_000);

const PASSWORD = 'a "long": $word';
const project = createProject();
const inHome = (file: string) => path.join(project.home, file);
const caches = [emptySourceCache(), emptySourceCache()];
const login = { username: "ada", password_file: "~/password", ca_file: "~/tls.crt" };
const helm = (...args: string[]) => execa(toolPath("helm"), args, { cwd: project.home, env: project.env });
let registry: ChildProcess;
let repository: https.Server;
let addresses: Record<string, object>;

function nestor(args: string[], chart: object | string, cache = caches[0]) {
  project.write("topologies/lab.yaml", topologyText({ addons: [{ name: "shop", chart }] }));
  return project.nestor([...args, "-s", "lab"], { env: { XDG_CACHE_HOME: cache } });
}

beforeAll(async () => {
  await ensureTools(["helm", "docker-registry"], { root: packageRoot, progress: console.error });
  const [ociPort, httpPort] = await freePorts(2);
  const pod = "{ apiVersion: v1, kind: Pod, metadata: { name: a }, spec: { containers: [{ image: shop:1 }] } }";
  fs.mkdirSync(inHome("charts"));
  fs.writeFileSync(inHome("charts/shop-1.0.0.tgz"), await chartArchive("shop", { "templates/a.yaml": pod }));
  fs.writeFileSync(inHome("password"), `${PASSWORD}\n`);
  fs.writeFileSync(inHome("wrong"), "wrong\n");
  const tls = { certificate: inHome("tls.crt"), key: inHome("tls.key") };
  const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"];
  await execa("openssl", [
    "req",
    "-x509",
    "-newkey",
    "rsa:2048",
    "-nodes",
    ...subject,
    "-keyout",
    tls.key,
    "-out",
    tls.certificate,
  ]);

  // Helm has bcrypt.
  fs.writeFileSync(
    inHome("hash.tgz"),
    await chartArchive("a", { "templates/a.yaml": `a: {{ htpasswd "ada" \`${PASSWORD}\` }}` }),
  );
  fs.writeFileSync(inHome("htpasswd"), /ada:\S+/.exec((await helm("template", "hash.tgz")).stdout)![0]);
  const host = `127.0.0.1:${ociPort}`;
  const [storage, auth] = [
    { filesystem: { rootdirectory: inHome("store") } },
    { htpasswd: { realm: "test", path: inHome("htpasswd") } },
  ];
  fs.writeFileSync(
    inHome("registry.json"),
    JSON.stringify({ version: "0.1", storage, auth, http: { addr: host, tls } }),
  );
  registry = spawn(toolPath("docker-registry", packageRoot), ["serve", inHome("registry.json")], { stdio: "ignore" });
  await poll(
    { seconds: 60, pauseMs: 100 },
    () => requestUrl(`https://${host}/v2/`, 5),
    (answer) => "status" in answer,
  );
  await helm(
    "push",
    "charts/shop-1.0.0.tgz",
    `oci://${host}/team`,
    "--ca-file",
    tls.certificate,
    "--username",
    "ada",
    "--password",
    PASSWORD,
  );

  await helm("repo", "index", "charts");
  const keys = { cert: fs.readFileSync(tls.certificate), key: fs.readFileSync(tls.key) };
  repository = https.createServer(keys, ({ url, headers }, answer) => {
    if (headers.authorization !== `Basic ${btoa(`ada:${PASSWORD}`)}`) return answer.writeHead(401).end();
    answer.end(fs.readFileSync(inHome(`charts${url}`)));
  });
  await once(repository.listen(httpPort, "127.0.0.1"), "listening");
  addresses = {
    registry: { path: `oci://${host}/team/shop:1.0.0` },
    repository: { repository: `https://127.0.0.1:${httpPort}`, name: "shop", version: "1.0.0" },
  };
});

afterAll(() => {
  registry?.kill("SIGKILL");
  repository?.close();
  for (const cache of caches) fs.rmSync(cache, { recursive: true });
  project.remove();
});

test.each(["registry", "repository"])("a %s gives its chart to the right login alone", async (kind) => {
  const validate = (rest: object) => nestor(["stack", "validate"], { ...addresses[kind], ...rest });
  expect((await exits(1, validate({ ...login, ca_file: undefined }))).stderr).toContain(
    "name that as the chart's ca_file",
  );
  for (const wrong of [{ ca_file: login.ca_file }, { ...login, password_file: "~/wrong" }])
    expect((await exits(1, validate(wrong))).stderr).toContain("Check its username and its password_file");
  expect((await succeeds(validate(login))).stderr).not.toContain("shop");
});

test("a bundle brings the chart to a site that does not reach the registry", async () => {
  const address = (addresses.registry as { path: string }).path;
  const { stdout } = await succeeds(nestor(["artifact", "bundle", inHome("bundle"), "--json"], address));
  expect(JSON.parse(stdout).images).toContain("docker.io/library/shop:1");
  registry.kill("SIGKILL");
  await once(registry, "exit");
  expect((await succeeds(nestor(["stack", "validate"], address, caches[1]))).stderr).toContain("out of reach");
  await succeeds(project.nestor(["artifact", "unbundle", inHome("bundle")], { env: { XDG_CACHE_HOME: caches[1] } }));
  expect((await succeeds(nestor(["stack", "validate"], address, caches[1]))).stderr).not.toContain("shop");
});

test("an address with no version is refused, with the form to write", async () => {
  const { stderr } = await exits(1, nestor(["stack", "validate"], "oci://127.0.0.1/charts/app"));
  expect(stderr).toContain("oci://HOST/PATH/NAME:VERSION");
});
