// Requests to one API server, under one login. Failures are told apart by HTTP status and by error code.
import fs from "node:fs";
import http from "node:http";
import https, { type Agent } from "node:https";
import { isIP } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { checkServerIdentity } from "node:tls";
import { gunzipSync } from "node:zlib";
import pLimit from "p-limit";
import { z } from "zod";
import { parsedAs } from "../../model/common/json";
import { messageOf, NestorError, TimedOut, Unreachable } from "../../model/common/errors";
import { kubeconfigOf, type Credentials } from "../../model/hosts/kubeconfig";
import { serverOf, type ApiRoute } from "./api-route";
import type { KubeConfig } from "./client-node.bundle";

export type Query = Readonly<Record<string, string | undefined>>;

export interface ApiRequest {
  /** Without it, GET. */
  readonly method?: "POST" | "PUT" | "PATCH" | "DELETE";
  readonly query?: Query;
  readonly body?: object;
  readonly headers?: Readonly<Record<string, string>>;
  readonly timeoutSeconds?: number;
}

/** The API server answered, with a status that is no success. */
export class ApiError extends NestorError {
  constructor(
    readonly status: number,
    detail: string,
    /** The fields that it finds invalid. Unlike its message, they hold no value. */
    readonly fields: readonly string[] = [],
  ) {
    super(`the cluster's API answers ${status}: ${detail}`);
  }
}

/** No connection could be made or kept. `code` is Node's, such as ECONNREFUSED or CERT_HAS_EXPIRED. */
export class ConnectionError extends Unreachable {
  constructor(
    message: string,
    readonly code: string,
  ) {
    super(message);
  }
}

/** For `catch`: what is not there gives nothing, and any other error goes on. */
export function unlessNotFound(error: unknown): undefined {
  if (!(error instanceof ApiError && error.status === 404)) throw error;
}

interface Login {
  readonly config: KubeConfig;
  readonly server: string;
  readonly agent: Agent;
  readonly headers: Readonly<Record<string, string>>;
}

interface Answer {
  readonly status: number;
  readonly text: string;
  readonly retryAfterSeconds: number;
}

/** In one process. A request's time limit starts with its turn. */
export const REQUESTS_AT_ONCE = 8;
/** A write may wait for webhooks, for as long as the minute that the API server allows. */
const TIMEOUT_SECONDS = { read: 30, write: 70 };
const LOGIN_SECONDS = 60;
/** An idle connection is closed soon, since the virtual IP may move. */
const IDLE_MS = 10_000;
const [UNAUTHORIZED, TOO_MANY_REQUESTS] = [401, 429];
const inTurn = pLimit(REQUESTS_AT_ONCE);

type Library = typeof import("./client-node.bundle");
let library: Promise<Library> | undefined;

/** Its first load on a machine takes seconds, which must not count against a time limit. */
export const loadLibrary = (): Promise<Library> => (library ??= import("./client-node.bundle"));

/** Makes up for what the library reads otherwise than kubectl does. */
function adapted({ cluster, user }: Credentials): Credentials {
  const server = cluster.server.includes("://") ? cluster.server : `https://${cluster.server}`;
  if (server.startsWith("http:")) return { cluster: { ...cluster, "insecure-skip-tls-verify": true }, user: {} };
  const token = typeof user.tokenFile === "string" ? fs.readFileSync(user.tokenFile, "utf8").trim() : user.token;
  const plugin = user.exec as { apiVersion?: string; env?: object[] | null } | undefined;
  const info = { kind: "ExecCredential", apiVersion: plugin?.apiVersion, spec: { interactive: false } };
  const env = [...(plugin?.env ?? []), { name: "KUBERNETES_EXEC_INFO", value: JSON.stringify(info) }];
  return { cluster: { ...cluster, server }, user: { ...user, token, exec: plugin && { ...plugin, env } } };
}

/** An agent of its own, which no proxy variable reaches. Only the kubeconfig's `proxy-url` names a proxy. */
async function logIn(credentials: Credentials): Promise<Login> {
  const config = new (await loadLibrary()).KubeConfig();
  config.loadFromString(JSON.stringify(kubeconfigOf("cluster", adapted(credentials))));
  const options: { agent?: Agent; headers?: Record<string, string>; auth?: string } = {};
  await config.applyToHTTPSOptions(options);
  const { server = "", tlsServerName, skipTLSVerify } = config.getCurrentCluster() ?? {};
  const name = (tlsServerName || serverOf(credentials).host).replace(/^\[|\]$/g, "");
  const agent = Object.assign(options.agent as Agent, { keepAlive: true });
  Object.assign(agent.options, {
    timeout: IDLE_MS,
    // NODE_TLS_REJECT_UNAUTHORIZED must not unpin the CA, and that CA need not be a root.
    rejectUnauthorized: !skipTLSVerify,
    allowPartialTrustChain: true,
    servername: isIP(name) ? "" : name,
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  } satisfies Agent["options"]);
  const basic = options.auth ? { Authorization: `Basic ${Buffer.from(options.auth).toString("base64")}` } : undefined;
  return { config, server, agent, headers: { ...basic, ...options.headers } };
}

function fieldsIn(text: string): string[] {
  const causes = z.array(z.object({ field: z.string().optional() }));
  const status = parsedAs(z.object({ details: z.object({ causes }) }), text);
  return status?.details.causes.flatMap(({ field }) => field ?? []) ?? [];
}

function detailOf(text: string): string {
  try {
    return (JSON.parse(text) as { message?: string }).message ?? text;
  } catch {
    return text.trim().slice(0, 500);
  }
}

export class Connection {
  private login?: Promise<Login>;

  constructor(private readonly route: ApiRoute) {}

  /** Returns the body. Throws `ApiError` on any answer but success, and `Unreachable` if none comes. */
  request(path: string, request: ApiRequest = {}): Promise<string> {
    return inTurn(async () => {
      const limitMs = (request.timeoutSeconds ?? TIMEOUT_SECONDS[request.method ? "write" : "read"]) * 1000;
      const lastTry = Date.now() + limitMs;
      for (;;) {
        const { status, text, retryAfterSeconds } = await this.sendOrLogInAgain(path, request, limitMs);
        if (status < 300) return text;
        if (retryAfterSeconds > 0 && Date.now() + retryAfterSeconds * 1000 < lastTry)
          await sleep(retryAfterSeconds * 1000);
        else if (status === TOO_MANY_REQUESTS) throw new TimedOut(this.noAnswer(detailOf(text)));
        else throw new ApiError(status, detailOf(text), fieldsIn(text));
      }
    });
  }

  /** Calls `onChange` for each object that is there, and then at each change. Returns when the watch ends, however it does. */
  async watch(path: string, query: Query, signal: AbortSignal, onChange: () => void): Promise<void> {
    const { Watch } = await loadLibrary();
    const { config, agent, headers } = await this.open();
    config.applyToFetchOptions = async () => ({ agent, headers });
    await new Promise((resolve) => {
      if (signal.aborted) return resolve(undefined);
      signal.addEventListener("abort", resolve, { once: true });
      const onEvent = (type: string): void => (type === "ERROR" ? resolve(undefined) : onChange());
      // From the server's cache as it is. Without a version, it waits for that cache to catch up, and may give up.
      new Watch(config).watch(path, { ...query, resourceVersion: "0" }, onEvent, resolve).catch(resolve);
    });
    agent.destroy();
  }

  /** Closes what is open, so that the next request makes a new TLS handshake. */
  async close(): Promise<void> {
    const { login } = this;
    this.login = undefined;
    (await login?.catch(() => undefined))?.agent.destroy();
  }

  private async open(): Promise<Login> {
    await this.route.tunnel?.open();
    const login = logIn(this.route.credentials).catch((error: unknown) => {
      throw new NestorError(`The kubeconfig's login can't be used: ${messageOf(error)}. Fix it, or get a new one.`);
    });
    const late = sleep(LOGIN_SECONDS * 1000, undefined, { ref: false }).then(() => {
      throw new TimedOut(`the kubeconfig's credential plugin gave no login within ${LOGIN_SECONDS} s`);
    });
    return Promise.race([login, late]);
  }

  /** The tunnel, the connection or the token may have ended since the last request. */
  private async sendOrLogInAgain(path: string, request: ApiRequest, limitMs: number): Promise<Answer> {
    const isReused = this.login !== undefined;
    const login = (this.login ??= this.open());
    try {
      const answer = await this.send(await login, path, request, limitMs);
      if (answer.status !== UNAUTHORIZED) return answer;
      throw new ApiError(UNAUTHORIZED, detailOf(answer.text));
    } catch (error) {
      if (this.login === login) this.login = undefined;
      // Anything else that changes the cluster may have been done already.
      const isSafe = error instanceof ConnectionError && (error.code === "ECONNREFUSED" || !request.method);
      if (!isReused || !(isSafe || error instanceof ApiError)) throw error;
      return this.send(await (this.login ??= this.open()), path, request, limitMs);
    }
  }

  /** Not through the library's node-fetch, which fails whole answers on a Node.js that guards its idle sockets. */
  private async send(login: Login, path: string, request: ApiRequest, limitMs: number): Promise<Answer> {
    const { method = "GET", query = {}, body } = request;
    const url = new URL(login.server + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    const payload = body && JSON.stringify(body);
    const headers = {
      ...{ Accept: "application/json, */*", "Accept-Encoding": "gzip", "User-Agent": "nestor" },
      ...{ "Content-Type": "application/json", ...(payload && { "Content-Length": Buffer.byteLength(payload) }) },
      ...login.headers,
      ...request.headers,
    };
    const signal = AbortSignal.timeout(Math.ceil(limitMs));
    try {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
        const options = { method, headers, signal, agent: login.agent };
        (url.protocol === "http:" ? http : https).request(url, options, resolve).on("error", reject).end(payload);
      });
      const bytes = await buffer(response);
      const text = (response.headers["content-encoding"] === "gzip" ? gunzipSync(bytes) : bytes).toString();
      return { status: response.statusCode ?? 0, text, retryAfterSeconds: Number(response.headers["retry-after"]) };
    } catch (error) {
      const { code = "" } = error as NodeJS.ErrnoException;
      if (signal.aborted || code === "ETIMEDOUT") throw new TimedOut(this.noAnswer("no answer in time"));
      throw new ConnectionError(this.noAnswer(messageOf(error)), code);
    }
  }

  private noAnswer(cause: string): string {
    const target = this.route.tunnel?.target;
    const place = target ? ` at ${target.host}:${target.port}, through a control node's SSH` : "";
    return `the cluster's API does not answer${place}: ${cause}`;
  }
}
