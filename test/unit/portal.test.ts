import { once } from "node:events";
import fs from "node:fs";
import type { AddressInfo } from "node:net";
import os from "node:os";
import path from "node:path";
import { portalFiles } from "../../components/phases/portal/bundle";
import { packageRoot } from "../../adapters/system/project";
import { createPortal, type PortalParts } from "../../artifacts/portal/server";
import { phase } from "../../components/phases/portal";
import { endpointsOf } from "../../model/contract";
import { ownObjects } from "../../model/phase/plan-contents";
import { healthyCluster } from "../support/observation";
import { topologyOf } from "../support/topology";
import { icon } from "../../artifacts/portal/icons";

const endpoints = endpointsOf(topologyOf({ layers: ["gitops", "portal"] }));

async function get(route: string, observe: PortalParts["observe"], settings = {}, watch: any = null) {
  const server = createPortal({
    settings: { stack: "lab", kind: "bench", contractVersion: "1.0", endpoints, icons: {}, ...settings },
    assets: { stylesheet: "", script: "" },
    observe,
    findings: async () => watch,
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  try {
    const response = await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}${route}`);
    return { status: response.status, text: await response.text() };
  } finally {
    server.close();
  }
}

describe("the server", () => {
  const healthy = async () => healthyCluster(endpoints);

  test("links are in the served HTML, on a Ready node or on the access host", async () => {
    expect((await get("/", healthy)).text).toContain('href="http://192.0.2.10:30100"');
    const { text } = await get("/", healthy, { accessHost: "lab.example" });
    expect(text).toContain('href="http://lab.example:30100"');
    expect(text).not.toContain('href="http://192.0.2.10');
  });

  test("a section has its colour, and a card the icon that its phase names", async () => {
    expect((await get("/page.css", healthy)).text).toContain(".layer.gitops{--hue:light-dark(#0b7a85, #5fd0dc)}");
    const flask = icon("flask").source;
    expect((await get("/", healthy)).text).not.toContain(flask);
    expect((await get("/", healthy, { icons: { "gitea-ui": "flask" } })).text).toContain(flask);
  });

  test("JSON gives the verdict, the link, the login and the command", async () => {
    const report = JSON.parse((await get("/api/endpoints", healthy)).text);
    expect(report.endpoints.find(({ id }: { id: string }) => id === "argocd-ui")).toMatchObject({
      verdict: "match",
      url: "http://192.0.2.10:30102",
      login: "admin",
      secretCommand: expect.stringContaining("-s lab get secret argocd-initial-admin-secret -n argocd"),
    });
  });

  test("nothing from the cluster becomes markup", async () => {
    const markup = `"'><blink onload=x>`;
    const annotations = { description: markup, [markup]: markup };
    const spec = { type: "NodePort", ports: [{ port: 80, nodePort: 31_000 }] };
    const cluster = healthyCluster(endpoints)
      .node("a" + markup, markup)
      .service(markup, markup, spec, { annotations });
    const { text } = await get("/", async () => cluster);
    expect(text).toContain("&#34;&#39;&#62;&#60;blink");
    expect(text).not.toContain("<blink");
  });

  test("the watch's findings are shown as text, and so is its silence", async () => {
    const page = async (watch: unknown) => (await get("/", healthy, { isWatched: true }, watch)).text;
    const problems = [{ id: "a", status: "fail", detail: "<blink>", remedy: "mend it" }];
    const fresh = await page({ at: new Date().toISOString(), by: "cp1", problems });
    expect(fresh).toMatch(/found 1 problem[^]*&#60;blink&#62;[^]*Remedy: mend it/);
    expect(fresh).not.toContain("not reported");
    expect(await page({ at: "2020-01-01T00:00:00Z", by: "cp1", problems: [] })).toContain("has not reported since");
    expect(await page(null)).toContain("has not reported yet");
    expect((await get("/", healthy)).text).not.toContain("The watch");
  });

  test("an API error is shown as one, with no verdict, and the pod stays healthy", async () => {
    const log = jest.spyOn(console, "error").mockImplementation(() => undefined);
    const refuse = () => Promise.reject(new Error("HTTP 403: <forbidden>"));
    const page = await get("/", refuse);
    expect(page).toMatchObject({ status: 503, text: expect.stringContaining("HTTP 403: &#60;forbidden&#62;") });
    expect(page.text).not.toContain("data-verdict");
    expect(JSON.parse((await get("/api/endpoints", refuse)).text)).toEqual({ error: "HTTP 403: <forbidden>" });
    expect((await get("/readyz", refuse)).status).toBe(503);
    expect((await get("/healthz", refuse)).status).toBe(200);
    log.mockRestore();
  });
});

describe("the bundle", () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-portal-"));
  afterAll(() => fs.rmSync(folder, { recursive: true }));
  afterEach(() => jest.restoreAllMocks());

  /** A copy of the sources, with an empty cache of its own. */
  function elsewhere(name: string) {
    const root = path.join(folder, name);
    for (const source of ["artifacts/portal", "model"]) {
      fs.cpSync(path.join(packageRoot, source), path.join(root, source), { recursive: true });
    }
    jest.replaceProperty(process, "env", { ...process.env, XDG_CACHE_HOME: path.join(root, "cache") });
    return root;
  }

  test("is the same wherever the project lies", () => {
    const here = portalFiles();
    expect(portalFiles(elsewhere("node_modules/a b/nestor"))).toEqual(here);
  });

  test("is never stale", () => {
    const root = elsewhere("edited");
    portalFiles(root);
    fs.appendFileSync(path.join(root, "model/contract/names.ts"), 'console.log("edited");');
    expect(portalFiles(root)["server.js"]).toContain('"edited"');
    fs.appendFileSync(path.join(root, "artifacts/portal/main.ts"), 'import "../../model/common/errors";');
    expect(() => portalFiles(root)).toThrow(/imports model\/common\/errors.ts/);
  });
});

test("the pod rolls when its content changes, and only then", () => {
  const pod = (file: object) => ownObjects(phase.plan(topologyOf(file))).find(({ kind }) => kind === "Deployment");
  expect(pod({ layers: ["portal"] })).toEqual(pod({ layers: ["portal"], persistence: { mode: "ephemeral" } }));
  expect(pod({ layers: ["portal"] })).not.toEqual(pod({ layers: ["portal", "registry"] }));
});
