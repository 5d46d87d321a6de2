import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { run } from "../../adapters/system/process";

/**
 * A site's proxy on loopback, with a CA of its own. It dials nothing: it answers for `hosts` itself, from `pages`
 * (by URL) or `answer`. `env` sends a program through it.
 */
export async function startProxy(folder: string, hosts: readonly string[], answer?: http.RequestListener) {
  const [key, cert] = [path.join(folder, "proxy.key"), path.join(folder, "proxy.crt")];
  await run("openssl", [
    ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=site"],
    ...["-addext", `subjectAltName=${hosts.map((host) => `DNS:${host}`).join()}`, "-keyout", key, "-out", cert],
  ]);
  const pages = new Map<string, string | Buffer>();
  const asked: string[] = [];
  const site = https.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, (request, response) => {
    const url = `https://${request.headers.host}${request.url}`;
    asked.push(url);
    if (answer) answer(request, response);
    else response.writeHead(pages.has(url) ? 200 : 404).end(pages.get(url));
  });
  const proxy = http.createServer().on("connect", (_request, socket) => {
    socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
    site.emit("connection", socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const env = {
    HTTPS_PROXY: url,
    https_proxy: undefined,
    NO_PROXY: undefined,
    no_proxy: undefined,
    CURL_CA_BUNDLE: cert,
  };
  return { env, pages, asked, stop: () => void proxy.close() };
}
