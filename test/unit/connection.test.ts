// The client against small TLS servers on loopback, for what a real API server can't be made to do.
import { once } from "node:events";
import fs from "node:fs";
import type http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import os from "node:os";
import path from "node:path";
import { gzipSync } from "node:zlib";
import execa from "execa";
import { KubeClient } from "../../adapters/kube/client";
import { isFromAnotherCa } from "../../adapters/kube/server-certificate";
import { packageRoot } from "../../adapters/system/project";
import { TimedOut } from "../../model/common/errors";

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-tls-"));
const pem = (file: string) => fs.readFileSync(path.join(folder, file), "utf8");
const servers: https.Server[] = [];

function issue(name: string, issuer?: string) {
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
  const signer = issuer ? ["-CA", `${issuer}.crt`, "-CAkey", `${issuer}.key`] : [];
  const names = ["-subj", `/CN=${name}`, "-addext", "subjectAltName=DNS:kubernetes,IP:192.0.2.1"];
  execa.sync("openssl", ["req", "-x509", ...key, ...signer, ...names, "-out", `${name}.crt`], { cwd: folder });
}

async function serve(handler: http.RequestListener, { name = "api", user = {}, serverName = "kubernetes" } = {}) {
  const server = https.createServer({ cert: pem(`${name}.crt`), key: pem(`${name}.key`) }, handler);
  servers.push(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cluster = {
    server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    "certificate-authority-data": btoa(pem("ca.crt")),
    "tls-server-name": serverName,
  };
  const credentials = { cluster, user };
  return { server, credentials, client: new KubeClient(() => ({ credentials })) };
}

const echoLogin: http.RequestListener = (request, response) => response.end(request.headers.authorization ?? "none");

beforeAll(() => {
  // The cluster's CA is not a root, as where a site's own CA has issued it.
  for (const [name, issuer] of [["root"], ["ca", "root"], ["api", "ca"], ["other"], ["foreign", "other"]])
    issue(name!, issuer);
});

afterAll(() => {
  for (const server of servers) server.close().closeAllConnections();
  fs.rmSync(folder, { recursive: true });
});

test.each(["kubernetes", "192.0.2.1"])("a server is verified under the name %s", async (serverName) => {
  const { client } = await serve(echoLogin, { serverName, user: { token: "abc" } });
  expect(await client.raw("/version")).toBe("Bearer abc");
});

test("an answer may be compressed, and one that is cut short is no answer", async () => {
  const { client } = await serve(({ url }, response) => {
    if (url === "/cut") response.write("half", () => response.destroy());
    else response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("whole"));
  });
  expect(await client.raw("/whole")).toBe("whole");
  await expect(client.raw("/cut")).rejects.toMatchObject({ code: "ECONNRESET" });
});

test.each([
  ["another CA's certificate", { name: "foreign" }, true],
  ["a self-signed certificate", { name: "other" }, true],
  ["another CA's certificate for another name", { name: "foreign", serverName: "elsewhere" }, true],
  ["its own certificate for another name", { serverName: "elsewhere" }, false],
])("%s gets no request", async (_, options, isForeign) => {
  const handler = jest.fn();
  const { client, credentials } = await serve(handler, options);
  const { code } = await client.handshake(20).catch((error) => error);
  expect([await isFromAnotherCa(credentials, code), code]).toEqual([isForeign, expect.stringMatching(/[A-Z]/)]);
  expect(handler).not.toHaveBeenCalled();
});

test("outside jest, proxy variables divert nothing, and NODE_TLS_REJECT_UNAUTHORIZED unpins nothing", async () => {
  const [own, foreign, proxy] = [
    await serve(echoLogin),
    await serve(echoLogin, { name: "foreign" }),
    await serve(echoLogin),
  ];
  const dialled = jest.fn();
  proxy.server.on("connection", dialled);
  const script = `const { KubeClient } = require("./adapters/kube/client.ts");
    const ask = (credentials) => new KubeClient(() => ({ credentials })).raw("/").catch(({ code }) => code);
    Promise.all(JSON.parse(process.argv[1]).map(ask)).then((answers) => console.log(answers.join()));`;
  const args = [
    "-r",
    "./tools/typescript-loader.cjs",
    "-e",
    script,
    JSON.stringify([own.credentials, foreign.credentials]),
  ];
  const url = proxy.credentials.cluster.server.replace("https", "http");
  const env = {
    HTTPS_PROXY: url,
    https_proxy: url,
    NO_PROXY: "",
    no_proxy: "",
    NODE_USE_ENV_PROXY: "1",
    NODE_TLS_REJECT_UNAUTHORIZED: "0",
  };
  const { stdout, stderr } = await execa(process.execPath, args, { cwd: packageRoot, env });
  expect(stdout).toMatch(/^none,UNABLE_TO_/);
  expect(stderr).not.toContain("Deprecation");
  expect(dialled).not.toHaveBeenCalled();
});

test("a token comes from its file or its plugin, and is read again once it is refused", async () => {
  const tokenFile = path.join(folder, "token");
  const valid: http.RequestListener = (request, response) =>
    response.writeHead(request.headers.authorization === `Bearer ${pem("token").trim()}` ? 200 : 401).end("seen");
  const script = `console.log(JSON.stringify({ ...JSON.parse(process.env.KUBERNETES_EXEC_INFO), status: { token: fs.readFileSync(process.argv[1], "utf8").trim() } }))`;
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: process.execPath,
    args: ["-e", script, tokenFile],
  };
  for (const user of [{ tokenFile }, { exec }]) {
    const { client } = await serve(valid, { user });
    for (const token of ["first", "second"]) {
      fs.writeFileSync(tokenFile, `${token}\n`);
      expect(await client.raw("/version")).toBe("seen");
    }
  }
});

test("a server that asks for a pause is asked again, and one that says nothing times out", async () => {
  let asked = 0;
  const { client } = await serve(({ url }, response) => {
    if (url === "/busy") response.writeHead(++asked > 1 ? 200 : 429, { "Retry-After": "1" }).end("served");
  });
  expect(await client.raw("/busy")).toBe("served");
  await expect(client.raw("/unreachable", 0.2)).rejects.toBeInstanceOf(TimedOut);
});

test("an object is absent only if the API says so, not when its kind can't be looked up", async () => {
  const { client } = await serve(({ url }, response) => response.writeHead(url!.includes("gone") ? 404 : 503).end());
  expect(await client.get({ resource: "widget.gone.example.org", name: "a" })).toBeUndefined();
  await expect(client.get({ resource: "widget.down.example.org", name: "a" })).rejects.toMatchObject({ status: 503 });
  await expect(client.list("widget.down.example.org")).rejects.toMatchObject({ status: 503 });
});

test("when a connection breaks, a read is sent again and a write is not", async () => {
  const seen: string[] = [];
  const { client } = await serve((request, response) => {
    seen.push(`${request.method} ${request.url}`);
    if (request.url === "/flaky" && seen.indexOf(seen.at(-1)!) === seen.length - 1) request.socket.destroy();
    else response.end("served");
  });
  await client.raw("/");
  expect(await client.raw("/flaky")).toBe("served");
  await expect(client.request("/flaky", { method: "POST", body: {} })).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(seen).toEqual(["GET /", "GET /flaky", "GET /flaky", "POST /flaky"]);
});
