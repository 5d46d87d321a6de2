import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import path from "node:path";
import send from "send";
import { messageOf, NestorError } from "../../../model/common/errors";
import { serveImage } from "./registry";

/** Kubernetes' addresses have it, and the file systems of USB drives can't hold its colons. */
const CHANNEL = /core(:|%3a)\/stable(:|%3a)\//i;

function route(folder: string, request: IncomingMessage, response: ServerResponse): void {
  if (!["GET", "HEAD"].includes(request.method ?? ""))
    return void response.writeHead(405, { allow: "GET, HEAD" }).end();
  const url = new URL(request.url ?? "/", "http://mirror");
  if (/^\/v2(\/|$)/.test(url.pathname)) return serveImage(path.join(folder, "images"), url, request, response);
  // Another bundle may be older than the last one, and apt must not be told that nothing has changed.
  const options = { root: folder, index: "bundle.json", lastModified: false, etag: false };
  send(request, url.pathname.replace(CHANNEL, ""), options).pipe(response);
}

/** Offers a mirror's folder, read-only: its files as they are, and its images as a registry. */
export async function serveMirror(
  folder: string,
  { host, port }: { host: string; port: number },
  log: (line: string) => void,
): Promise<Server> {
  const server = createServer((request, response) => {
    const { method, url, socket } = request;
    const client = socket.remoteAddress;
    response.on("finish", () => log(`${client} ${method} ${url} ${response.statusCode}`));
    try {
      route(path.resolve(folder), request, response);
    } catch (error) {
      response.writeHead(500).end(messageOf(error));
    }
  });
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new NestorError(
      `Cannot listen on ${host}:${port} (${messageOf(error)}). Name another address with --listen.`,
    );
  });
  return server;
}
