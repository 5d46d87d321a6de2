// upstream-front BUNDLE CERTIFICATE KEY LOGIN. Answers on loopback under the names of the upstreams, from a bundle.
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { serveMirror } from "../../adapters/upstream/mirror/server";

const [folder = "", certificate = "", key = "", login = ""] = process.argv.slice(2);
const TOKEN = "granted";
const PATHS: Record<string, [string, string]> = {
  "deb.debian.org": ["/debian/", "/apt/debian/"],
  "download.docker.com": ["/linux/debian/", "/apt/docker/"],
  "pkgs.k8s.io": ["/", "/apt/kubernetes/"],
};

void serveMirror(folder, { host: "127.0.0.1", port: 0 }, () => undefined).then((mirror) => {
  const answer: http.RequestListener = (request, response) => {
    const { host = "", authorization } = request.headers;
    if (host === "auth.docker.io") {
      const isKnown = authorization === `Basic ${btoa(login)}`;
      // containerd tries OAuth's POST first, and falls back on GET.
      const status = request.method === "POST" ? 404 : isKnown ? 200 : 401;
      return void response.writeHead(status).end(JSON.stringify(isKnown ? { token: TOKEN } : {}));
    }
    if (host === "registry-1.docker.io" && authorization !== `Bearer ${TOKEN}`) {
      const challenge = 'Bearer realm="https://auth.docker.io/token",service="registry.docker.io"';
      return void response.writeHead(401, { "www-authenticate": challenge }).end();
    }
    const path = request.url!.replace(...(PATHS[host] ?? ["", ""]));
    const onward = { host: "127.0.0.1", port: (mirror.address() as AddressInfo).port, path, method: request.method };
    http.request(onward, (got) => got.pipe(response.writeHead(got.statusCode!, got.headers))).end();
  };
  http.createServer(answer).listen(80, "127.0.0.1");
  const tls = { cert: fs.readFileSync(certificate), key: fs.readFileSync(key) };
  https.createServer(tls, answer).listen(443, "127.0.0.1", () => console.log("listening"));
});
