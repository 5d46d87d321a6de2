import { readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import path from "node:path";
import { text } from "node:stream/consumers";

export interface ApiAccess {
  readonly host?: string;
  readonly port?: string;
  /** Holds `token` and `ca.crt`. */
  readonly accountFolder: string;
}

const TIMEOUT_SECONDS = 5;

/** The API server explains a refusal in a Status object. A proxy in front of it may not. */
function reasonIn(body: string): string {
  try {
    return String((JSON.parse(body) as { message?: unknown }).message ?? "");
  } catch {
    return body.slice(0, 200);
  }
}

async function get({ host, port, accountFolder }: ApiAccess, apiPath: string, signal: AbortSignal): Promise<string> {
  if (!host) throw new Error("the portal is not in a cluster: KUBERNETES_SERVICE_HOST is not set");
  // The kubelet rotates the token, so it is read each time.
  const token = await readFile(path.join(accountFolder, "token"), "utf8");
  const ca = await readFile(path.join(accountFolder, "ca.crt"));
  const headers = { authorization: `Bearer ${token.trim()}`, accept: "application/json" };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    // A kept connection may lead to a control node that has since gone.
    https.get({ host, port, path: apiPath, ca, headers, signal, agent: false }, resolve).on("error", reject);
  });
  const body = await text(response);
  if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode}: ${reasonIn(body)}`);
  return body;
}

/** Reads a path of the Kubernetes API as the pod's service account. An error names the request. */
export function apiReader(access: ApiAccess): (apiPath: string) => Promise<string> {
  return async (apiPath) => {
    const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
    try {
      return await get(access, apiPath, signal);
    } catch (error) {
      const reason = signal.aborted ? `no answer in ${TIMEOUT_SECONDS} s` : (error as Error).message;
      throw new Error(`GET ${apiPath}: ${reason}`, { cause: error });
    }
  };
}
