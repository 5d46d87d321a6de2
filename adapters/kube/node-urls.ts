import http from "node:http";
import https from "node:https";
import type { Check } from "../../model/phase/checks";
import { urlOf } from "../../model/contract/names";
import { holds } from "../../model/verdicts/health/live";
import { readyAddresses } from "../../model/verdicts/health/nodes";
import type { KubeClient } from "./client";
import type { LiveService, LiveNode, LivePod } from "../../model/phase/live-objects";

export type ExposedPort = Omit<Extract<Check, { kind: "http" }>, "kind">;
export type NodeUrl = { readonly url: string; readonly node: string };
type Problem = { readonly problem: string };
export type HttpAnswer =
  { readonly status: number; readonly body: string } | { readonly error: string; readonly timedOut?: boolean };

/** Without `nodes`, the port is open on every node. */
type Opening = { readonly port: number; readonly nodes?: readonly (string | undefined)[] } | Problem;

const BODY_LIMIT = 65_536;

async function findOpening(client: KubeClient, { namespace, via }: ExposedPort): Promise<Opening> {
  if ("service" in via) {
    const ref = { resource: "service", namespace, name: via.service };
    const service = await client.get<LiveService>(ref);
    const port = service?.spec?.ports?.find(({ nodePort }) => nodePort)?.nodePort;
    if (port) return { port };
    return { problem: `service ${namespace}/${via.service} ${service ? "has no node port" : "does not exist"}` };
  }
  const opensPort = ({ spec }: LivePod): boolean =>
    (spec?.containers ?? []).flatMap(({ ports = [] }) => ports).some(({ hostPort }) => hostPort === via.hostPort);
  const pods = await client.list<LivePod>(["pod"], { namespace, selector: via.podSelector });
  const serving = pods.filter((pod) => opensPort(pod) && holds(pod, "Ready") && !pod.metadata.deletionTimestamp);
  if (serving.length > 0) return { port: via.hostPort, nodes: serving.map(({ spec }) => spec?.nodeName) };
  return { problem: `no ready pod ${via.podSelector} in ${namespace} opens host port ${via.hostPort}` };
}

/** An exposed port in the cluster's network: the observed port, on the Ready nodes that have it open, by name. */
export async function findNodeUrls(client: KubeClient, exposed: ExposedPort): Promise<NodeUrl[] | Problem> {
  const [opening, nodes] = await Promise.all([findOpening(client, exposed), client.list<LiveNode>(["node"])]);
  if ("problem" in opening) return opening;
  const serving = readyAddresses(nodes).filter(({ node }) => opening.nodes?.includes(node) ?? true);
  if (serving.length === 0) return { problem: `no Ready node has port ${opening.port} open` };
  return serving.map(({ node, address }) => ({
    node,
    url: urlOf(exposed.scheme, { host: address, port: opening.port }) + exposed.path,
  }));
}

export async function findNodeUrl(client: KubeClient, exposed: ExposedPort): Promise<NodeUrl | Problem> {
  const found = await findNodeUrls(client, exposed);
  return "problem" in found ? found : (found[0] as NodeUrl);
}

/** One GET from this machine, which follows no redirect. It sends no credential, so the UIs' self-signed certificates are accepted. */
export function requestUrl(url: string, timeoutSeconds: number): Promise<HttpAnswer> {
  return new Promise((resolve) => {
    const signal = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
    const options = { agent: false, rejectUnauthorized: false, signal };
    const request = (url.startsWith("https:") ? https : http).get(url, options, (response) => {
      let body = "";
      response.setEncoding("utf8").on("data", (chunk: string) => {
        body += chunk;
        if (body.length > BODY_LIMIT) response.destroy();
      });
      response.on("close", () => resolve({ status: response.statusCode ?? 0, body }));
    });
    request.on("error", (error) =>
      resolve(signal.aborted ? { error: "no answer in time", timedOut: true } : { error: error.message }),
    );
  });
}
