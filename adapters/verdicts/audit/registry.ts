// A reader of the OCI distribution API: anonymous bearer tokens, and rate limits.
import { setTimeout as sleep } from "node:timers/promises";
import {
  classifyManifest,
  PIN_THE_INDEX,
  type ImageManifest,
  type PinnedImage,
} from "../../../model/verdicts/audit/digests";
import { failWith } from "../../../model/verdicts/audit/host-facts";
import type { Verdict } from "../../../model/phase/checks";
import { sha256 } from "../../../model/common/digest";
import { messageOf, Unreachable } from "../../../model/common/errors";
import { skip, type Finding } from "../../../model/verdicts/health/live";
import { httpGet, isLoopback } from "../../system/http-get";

const TOTAL_MS = 12_000;
const ACCEPT = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");

function baseUrlOf(registry: string): string {
  if (registry === "docker.io") return "https://registry-1.docker.io";
  return `${isLoopback(registry) ? "http" : "https"}://${registry}`;
}

/** `Retry-After` holds seconds or a date. */
function pauseAskedBy(response: Response): number {
  const header = response.headers.get("retry-after") ?? "1";
  return Math.max(250, (/^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()) || 0);
}

async function get(url: URL | string, headers: Record<string, string>, deadline: number): Promise<Response> {
  for (;;) {
    const response = await httpGet(url, { headers, seconds: Math.max(1, Math.ceil((deadline - Date.now()) / 1000)) });
    if (response.status !== 429) return response;
    const pause = pauseAskedBy(response);
    if (Date.now() + pause >= deadline) {
      throw new Unreachable(`its rate limit is reached; try again in ${Math.ceil(pause / 1000)} s`);
    }
    await sleep(pause);
  }
}

async function tokenFor(challenge: string, { path }: PinnedImage, deadline: number): Promise<string> {
  const field = (name: string): string | undefined => new RegExp(`\\b${name}="([^"]*)"`, "i").exec(challenge)?.[1];
  const realm = /^Bearer /i.test(challenge) && field("realm");
  if (!realm) throw new Unreachable("it asks for a login");
  const url = new URL(realm);
  url.searchParams.set("service", field("service") ?? "");
  url.searchParams.set("scope", field("scope") ?? `repository:${path}:pull`);
  const response = await get(url, {}, deadline);
  const body = await response.text();
  if (!response.ok) throw new Unreachable(`its token service answers ${response.status}`);
  const { token, access_token } = JSON.parse(body) as { token?: string; access_token?: string };
  return token ?? access_token ?? "";
}

async function inspect(image: PinnedImage, base: string, deadline: number): Promise<Finding> {
  const url = `${base}/v2/${image.path}/manifests/${image.reference}`;
  const byDigest = image.reference.startsWith("sha256:");
  let response = await get(url, { accept: ACCEPT }, deadline);
  if (response.status === 401) {
    const token = await tokenFor(response.headers.get("www-authenticate") ?? "", image, deadline);
    response = await get(url, { accept: ACCEPT, authorization: `Bearer ${token}` }, deadline);
  }
  const body = Buffer.from(await response.arrayBuffer());
  if (response.status === 404)
    return failWith(`${base} has no ${image.path}${byDigest ? "@" : ":"}${image.reference}`, PIN_THE_INDEX);
  if (!response.ok) throw new Unreachable(`it answers ${response.status}`);
  if (byDigest && `sha256:${sha256(body)}` !== image.reference) {
    throw new Unreachable("what it sent does not have that digest");
  }
  const finding = classifyManifest(JSON.parse(body.toString()) as ImageManifest);
  return byDigest ? finding : { ...finding, detail: `by its tag, which can move: ${finding.detail}` };
}

export function auditDigests(images: readonly PinnedImage[], mirror?: string): Promise<Verdict[]> {
  const deadline = Date.now() + TOTAL_MS;
  const verdicts = images.map(async (image) => {
    const base = mirror?.replace(/\/+$/, "") ?? baseUrlOf(image.registry);
    const unread = (error: Error): Finding => skip(`${base} was not read: ${messageOf(error.cause ?? error)}`);
    return { id: `image/${image.id}`, ...(await inspect(image, base, deadline).catch(unread)) };
  });
  return Promise.all(verdicts);
}
