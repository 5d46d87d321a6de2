// Debian's registry with token auth. It has no rate limit of its own, so a front server adds one, and issues the tokens.
import { spawn, type ChildProcess } from "node:child_process";
import { createHash, sign, X509Certificate } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { requestUrl } from "../../adapters/kube/node-urls";
import { run } from "../../adapters/system/process";
import { packageRoot, toolPath } from "../../adapters/system/project";
import { pinnedImages } from "../../model/verdicts/audit/digests";
import type { Verdict } from "../../model/phase/checks";
import { ensureTools } from "../../adapters/toolchain";
import { freePorts } from "../support/api-server";
import { createProject, exits, type Project } from "../support/project";

const OCI = "application/vnd.oci.image";
let project: Project;
let registry: ChildProcess;
let front: http.Server;
let host: string;
let limit = { requests: 0, retryAfter: "1" };
const digests: Record<string, string> = {};

const file = (name: string) => path.join(project.home, name);
const digestOf = (text: string) => `sha256:${createHash("sha256").update(text).digest("hex")}`;

function tokenFor(name: string, actions: string[]) {
  const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const x5c = [new X509Certificate(fs.readFileSync(file("token.crt"))).raw.toString("base64")];
  const claims = { iss: "test", aud: "test", exp: 2 ** 32, access: [{ type: "repository", name, actions }] };
  const body = `${encode({ typ: "JWT", alg: "RS256", x5c })}.${encode(claims)}`;
  return `${body}.${sign("sha256", Buffer.from(body), fs.readFileSync(file("token.key"))).toString("base64url")}`;
}

function serveFront(port: number): http.RequestListener {
  return (request, response) => {
    const url = new URL(request.url ?? "", "http://front");
    if (url.pathname === "/token") {
      const name = url.searchParams.get("scope")?.split(":")[1] ?? "";
      const granted = name === "private" || url.searchParams.get("service") !== "test" ? [] : ["pull"];
      return response.end(JSON.stringify({ token: tokenFor(name, granted) }));
    }
    if (limit.requests-- > 0) return response.writeHead(429, { "retry-after": limit.retryAfter }).end();
    const { method, headers } = request;
    const upstream = http.request({ host: "127.0.0.1", port, path: request.url, method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    request.pipe(upstream.on("error", () => response.writeHead(502).end()));
  };
}

async function send(method: string, url: string, body?: string, type = "application/octet-stream") {
  const headers = { authorization: `Bearer ${tokenFor("team/app", ["pull", "push"])}`, "content-type": type };
  const response = await fetch(new URL(url, `http://${host}/v2/team/app/`), { method, headers, body });
  if (!response.ok) throw new Error(`${method} ${url}: ${response.status} ${await response.text()}`);
  return response;
}

async function pushManifest(mediaType: string, fields: object) {
  const text = JSON.stringify({ schemaVersion: 2, mediaType, ...fields });
  await send("PUT", `manifests/${digestOf(text)}`, text, mediaType);
  return { mediaType, digest: digestOf(text), size: text.length };
}

async function pushImage(architecture: string) {
  const platform = { os: "linux", architecture };
  const text = JSON.stringify(platform);
  const upload = (await send("POST", "blobs/uploads/")).headers.get("location");
  await send("PUT", `${upload}&digest=${digestOf(text)}`, text);
  const config = { mediaType: `${OCI}.config.v1+json`, digest: digestOf(text), size: text.length };
  return { ...(await pushManifest(`${OCI}.manifest.v1+json`, { config, layers: [] })), platform };
}

beforeAll(async () => {
  await ensureTools(["docker-registry"], { root: packageRoot, progress: console.error });
  project = createProject();
  const [inner = 0, outer] = await freePorts(2);
  host = `127.0.0.1:${outer}`;
  const pair = ["-keyout", file("token.key"), "-out", file("token.crt")];
  await run("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", ...pair]);
  const token = { realm: `http://${host}/token`, service: "test", issuer: "test", rootcertbundle: file("token.crt") };
  const storage = { filesystem: { rootdirectory: file("store") } };
  const settings = { version: "0.1", storage, http: { addr: `127.0.0.1:${inner}` }, auth: { token } };
  fs.writeFileSync(file("registry.yaml"), JSON.stringify(settings));
  registry = spawn(toolPath("docker-registry", packageRoot), ["serve", file("registry.yaml")], { stdio: "ignore" });
  await once((front = http.createServer(serveFront(inner))).listen(outer, "127.0.0.1"), "listening");
  while (registry.exitCode === null && "error" in (await requestUrl(`http://127.0.0.1:${inner}/`, 5))) await sleep(100);

  const manifests = [await pushImage("amd64"), await pushImage("arm64")];
  const list = "application/vnd.docker.distribution.manifest.list.v2+json";
  digests.index = (await pushManifest(`${OCI}.index.v1+json`, { manifests })).digest;
  digests.list = (await pushManifest(list, { manifests })).digest;
  digests.narrow = (await pushManifest(`${OCI}.index.v1+json`, { manifests: manifests.slice(0, 1) })).digest;
  digests.single = manifests[0]!.digest;
  digests.unknown = digestOf("never pushed");
});

afterAll(() => {
  registry?.kill("SIGKILL");
  front?.close().closeAllConnections();
  project?.remove();
});

const reference = (tag: string) => `${host}/team/app:${tag}@${digests[tag]}`;
async function audit(code: number, ...args: string[]) {
  const { stdout } = await exits(code, project.nestor(["audit", "digests", "--json", ...args]));
  return (JSON.parse(stdout).checks as Verdict[]).map(({ status, detail }) => `${status}: ${detail}`);
}

test("an OCI index and a Docker manifest list pass, after a short rate limit", async () => {
  limit = { requests: 3, retryAfter: "1" };
  expect(await audit(0, reference("index"), reference("list"))).toEqual(
    Array(2).fill("ok: an index with linux/amd64 and linux/arm64"),
  );
  expect(limit.requests).toBeLessThan(0);
});

test("one architecture or an unknown digest fails, and a repository that can't be read is skipped", async () => {
  expect(await audit(1, ...["single", "narrow", "unknown"].map(reference), `${host}/private@${digests.index}`)).toEqual(
    [
      /^fail: .* one architecture.* Remedy/,
      /^fail: .* no linux\/arm64/,
      /^fail: .* has no team\/app@/,
      /^skip: .* 401/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test("under a long rate limit, every image of the table is unconfirmed", async () => {
  limit = { requests: Infinity, retryAfter: "3600" };
  expect(await audit(1, "--mirror", `http://${host}`)).toEqual(
    pinnedImages().map(() => expect.stringMatching(/^skip: .* rate limit .* 3600 s/)),
  );
});
