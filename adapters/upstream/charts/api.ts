// The API server that Helm renders against. It serves discovery and `lookup` from what nestor knows, which includes
// what is yet to be mounted, and it changes nothing.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { ASK_VERSION } from "../../../model/upstream/charts/instrument";
import type { ApiKind } from "../../../model/upstream/charts/kinds";
import type { Lookup } from "../../../model/upstream/charts/release-record";

export interface ChartApi {
  readonly kubernetesVersion: string;
  readonly kinds: readonly ApiKind[];
  /** An object, or a list of them if no name is given. Null if there is none. */
  lookUp(lookup: Lookup): Promise<unknown>;
  /** For the questions of an instrumented template. */
  answer(question: readonly unknown[]): string;
}

const ANSWER: ApiKind = { apiVersion: ASK_VERSION, kind: "Answer", namespaced: false };
const PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+))?(?:\/([^/]+))?(?:\/([^/]+))?$/;
/** A question is all in its path. */
const MAX_HEADER_BYTES = 16 * 1024 * 1024;

function groupsOf(kinds: readonly ApiKind[]): object[] {
  const all = [...new Set(kinds.map(({ apiVersion }) => apiVersion))].filter((one) => one.includes("/"));
  return [...new Set(all.map((one) => one.split("/")[0]))].map((name) => {
    const versions = all
      .filter((one) => one.startsWith(`${name}/`))
      .map((groupVersion) => ({ groupVersion, version: groupVersion.split("/")[1] }));
    return { name, versions, preferredVersion: versions[0] };
  });
}

/** A kind's own name stands for its plural in paths. */
async function documentAt(api: ChartApi, path: string): Promise<unknown> {
  const [major, minor] = api.kubernetesVersion.split(".");
  if (path === "/version") return { major, minor, gitVersion: `v${api.kubernetesVersion}` };
  if (path === "/api") return { kind: "APIVersions", versions: ["v1"] };
  if (path === "/apis") return { kind: "APIGroupList", apiVersion: "v1", groups: groupsOf(api.kinds) };
  const parts = (PATH.exec(path) ?? []).map((part = "") => decodeURIComponent(part));
  const [, core, grouped = "", namespace = "", kind, name = ""] = parts;
  const apiVersion = core || grouped;
  const served = [...api.kinds, ANSWER].filter((one) => one.apiVersion === apiVersion);
  if (!kind) {
    const resources = served.map((one) => ({ ...one, name: one.kind, verbs: ["get", "list"] }));
    return resources.length > 0 && { kind: "APIResourceList", apiVersion: "v1", groupVersion: apiVersion, resources };
  }
  if (apiVersion === ASK_VERSION)
    return { ...ANSWER, value: api.answer(JSON.parse(Buffer.from(name, "base64").toString()) as unknown[]) };
  const found = await api.lookUp([apiVersion, kind, namespace, name]);
  return name ? found : { apiVersion, kind: `${kind}List`, metadata: { resourceVersion: "" }, items: found ?? [] };
}

/** Gives `work` a kubeconfig. Only its holder knows the path under which the server answers. */
export async function servingChartApi<T>(api: ChartApi, work: (kubeconfig: string) => Promise<T>): Promise<T> {
  const prefix = `/${randomBytes(16).toString("hex")}`;
  const failures: unknown[] = [];
  const server = http.createServer({ maxHeaderSize: MAX_HEADER_BYTES }, ({ url = "" }, response) => {
    const send = (code: number, body: unknown): void =>
      void response.writeHead(code, { "Content-Type": "application/json" }).end(JSON.stringify(body));
    const refuse = (code: number, reason: string): void =>
      send(code, { kind: "Status", apiVersion: "v1", status: "Failure", reason, code, message: "it is not served" });
    if (!url.startsWith(`${prefix}/`)) return refuse(403, "Forbidden");
    documentAt(api, url.slice(prefix.length).replace(/\?.*/, "")).then(
      (document) => (document ? send(200, document) : refuse(404, "NotFound")),
      (error: unknown) => {
        failures.push(error);
        refuse(400, "BadRequest");
      },
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cluster = { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}` };
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "nestor",
    clusters: [{ name: "nestor", cluster }],
    contexts: [{ name: "nestor", context: { cluster: "nestor" } }],
  };
  try {
    const result = await work(JSON.stringify(kubeconfig));
    if (failures.length > 0) throw failures[0];
    return result;
  } finally {
    server.close().closeAllConnections();
  }
}
