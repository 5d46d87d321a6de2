import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import { text } from "node:stream/consumers";
import type { ApiServer } from "./api-server";

/** Plain REST on one connection, for a test that polls: kubectl would cost a process for each call. */
export class ApiClient {
  readonly url: string;
  readonly token: string;
  readonly ca: Buffer;
  private readonly agent = new https.Agent({ keepAlive: true });

  constructor(server: ApiServer) {
    const { clusters, users } = JSON.parse(fs.readFileSync(server.kubeconfig, "utf8"));
    this.url = clusters[0].cluster.server;
    this.token = users[0].user.token;
    this.ca = Buffer.from(clusters[0].cluster["certificate-authority-data"], "base64");
  }

  async call(
    method: string,
    path: string,
    body?: object,
    patch = "merge-patch+json",
  ): Promise<{ code: number; body: any }> {
    const type = `application/${method === "PATCH" ? patch : "json"}`;
    const headers = { authorization: `Bearer ${this.token}`, "content-type": type };
    const request = https.request(this.url + path, { method, headers, agent: this.agent, ca: this.ca });
    const [response] = await once(request.end(body && JSON.stringify(body)), "response");
    const answer = await text(response);
    return { code: response.statusCode, body: answer.startsWith("{") ? JSON.parse(answer) : answer };
  }

  /** Empty if the kind is not served. */
  async list(apiVersion: string, kind: string): Promise<any[]> {
    const { body } = await this.call("GET", pathOf({ apiVersion, kind, metadata: {} }));
    return (body.items ?? []).map((item: object) => ({ ...item, apiVersion, kind }));
  }

  create(object: any, query = "") {
    return this.call("POST", pathOf({ ...object, metadata: { namespace: object.metadata.namespace } }) + query, object);
  }

  /** A server-side apply in a dry run, in the name of whoever applied the object before. */
  async tryStrictly(object: any) {
    const { body } = await this.call("GET", pathOf(object));
    const manager =
      body.metadata?.managedFields?.find(({ operation }: any) => operation === "Apply")?.manager ?? "test";
    const query = `?dryRun=All&force=true&fieldValidation=Strict&fieldManager=${manager}`;
    return this.call("PATCH", pathOf(object) + query, object, "apply-patch+yaml");
  }

  close() {
    this.agent.destroy();
  }
}

export function pathOf({ apiVersion, kind, metadata: { namespace, name } }: any): string {
  const plural = `${kind.toLowerCase().replace(/y$/, "ie").replace(/s$/, "se")}s`;
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  return [root, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join("/");
}
