import http from "node:http";
import type { PublishedFindings } from "../../model/contract/findings";
import type { Observation } from "../../model/contract/observation";
import { FAVICON } from "./icons";
import { errorPage, reportPage, SECTION_STYLES } from "./page";
import { reportOf, type Report } from "./report";
import type { PortalSettings } from "./settings";

export interface PortalParts {
  readonly settings: PortalSettings;
  readonly assets: { readonly stylesheet: string; readonly script: string };
  readonly observe: () => Promise<Observation>;
  readonly findings: () => Promise<PublishedFindings | null>;
}

type Reply = readonly [status: number, type: string, body: string];
type Reading = Report | { readonly error: string };

const HEADERS = {
  "cache-control": "no-store",
  "content-security-policy":
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** Loads that overlap share one reading, so a crowd costs the API server no more than one visitor does. */
function sharedReader({ settings, observe, findings }: PortalParts): () => Promise<Reading> {
  let pending: Promise<Reading> | undefined;
  return () =>
    (pending ??= Promise.all([observe(), settings.isWatched && findings()])
      .then(([observation, watch]) => ({ ...reportOf(settings, observation, new Date()), watch }))
      .catch((error: Error) => {
        console.error(error.message);
        return { error: error.message };
      })
      .finally(() => (pending = undefined)));
}

export function createPortal(parts: PortalParts): http.Server {
  const { settings, assets } = parts;
  const read = sharedReader(parts);

  async function live(type: string, render: (reading: Reading) => string): Promise<Reply> {
    const reading = await read();
    return ["error" in reading ? 503 : 200, type, render(reading)];
  }

  async function answer({ method, url = "/" }: http.IncomingMessage): Promise<Reply> {
    if (method !== "GET" && method !== "HEAD") return [405, "text/plain", "The portal only reads.\n"];
    switch (url.split("?")[0]) {
      case "/":
        return live("text/html", (it) => ("error" in it ? errorPage(settings, it.error) : reportPage(settings, it)));
      case "/api/endpoints":
        return live("application/json", (reading) => `${JSON.stringify(reading, null, 2)}\n`);
      case "/readyz":
        return live("text/plain", (reading) => `${"error" in reading ? reading.error : "ok"}\n`);
      // The pod's probes ask here: it must stay in its Service to say that the API does not answer.
      case "/healthz":
        return [200, "text/plain", "ok\n"];
      case "/page.css":
        return [200, "text/css", assets.stylesheet + SECTION_STYLES];
      case "/page.js":
        return [200, "text/javascript", assets.script];
      case "/favicon.svg":
        return [200, "image/svg+xml", FAVICON];
      default:
        return [404, "text/plain", "Not found. The page is at /, and its JSON at /api/endpoints.\n"];
    }
  }

  return http.createServer((request, response) => {
    void answer(request)
      .catch((error: Error): Reply => [500, "text/plain", `${error.message}\n`])
      .then(([status, type, body]) => {
        response.writeHead(status, { ...HEADERS, allow: "GET, HEAD", "content-type": `${type}; charset=utf-8` });
        response.end(body);
      });
  });
}
