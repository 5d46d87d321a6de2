// The page's own behaviour in Chromium, on a cluster that the test describes.
import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Browser, BrowserContextOptions } from "playwright-core";
import { portalFiles } from "../../components/phases/portal/bundle";
import { createPortal } from "../../artifacts/portal/server";
import { endpointsOf } from "../../model/contract";
import { launchChromium } from "../support/browser";
import { healthyCluster, type Cluster } from "../support/observation";
import { topologyOf } from "../support/topology";

const endpoints = endpointsOf(topologyOf({ layers: ["atlas", "dashboard"] }));
let browser: Browser;
let cluster: Cluster;
let server: Server;
let port: number;

async function open(options: BrowserContextOptions = {}) {
  const page = await browser.newPage(options);
  await page.clock.install();
  await page.goto(`http://127.0.0.1:${port}`);
  return page;
}

beforeAll(async () => void (browser = await launchChromium()), 180_000);
afterAll(() => browser?.close());

beforeEach(async () => {
  const files = portalFiles();
  cluster = healthyCluster(endpoints);
  server = createPortal({
    settings: { stack: "lab", kind: "bench", contractVersion: "1.0", endpoints, icons: {} },
    assets: { stylesheet: files["page.css"]!, script: files["page.js"]! },
    observe: async () => cluster,
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  port = (server.address() as AddressInfo).port;
});

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  server.close();
});

test("the keyboard finds an endpoint and copies its command", async () => {
  const page = await open({ permissions: ["clipboard-read"] });
  await page.keyboard.type("/grafana");
  expect(await page.locator("h3:visible").allInnerTexts()).toEqual(["Grafana"]);
  for (const key of ["Tab", "Tab", "Tab", "Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  expect(await page.evaluate("navigator.clipboard.readText()")).toBe(
    "nestor kubectl -s lab get secret kube-prometheus-stack-grafana -n monitoring -o jsonpath='{.data.admin-password}' | base64 -d",
  );
});

test("a phone never scrolls sideways", async () => {
  const spec = { type: "NodePort", ports: [{ port: 80, nodePort: 31_000 }] };
  cluster.service("shop", "w".repeat(63), spec, { annotations: { description: "w".repeat(300) } });
  const page = await open({ viewport: { width: 320, height: 640 }, hasTouch: true });
  await page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))");
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(320);
});

test("the theme follows the system until the visitor chooses", async () => {
  const page = await open({ colorScheme: "dark" });
  const red = async () =>
    Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.documentElement).backgroundColor"))![0]);
  expect(await red()).toBeLessThan(50);
  await page.click("#theme");
  await page.reload();
  expect(await red()).toBeGreaterThan(200);
});

test("an open page follows the cluster, and says when it no longer can", async () => {
  const page = await open();
  await page.click("#grafana-ui summary");
  cluster.remove("gitea-http-nodeport");
  await page.clock.fastForward(10_000);
  await page.waitForSelector("#gitea-ui[data-verdict=drift]");
  expect(await page.isVisible("#grafana-ui code")).toBe(true);
  expect(await page.evaluate("document.activeElement.closest('li').id")).toBe("grafana-ui");
  server.close().closeAllConnections();
  await page.clock.fastForward(10_000);
  expect(await (await page.waitForSelector("#stale")).innerText()).toContain("no longer answers");
});

test("links follow a visitor who reached the portal's node port by another host, and no other", async () => {
  expect(await (await open()).getAttribute("#gitea-ui a", "href")).toMatch(/^http:\/\/192\.0\.2\.10:/);
  cluster.service("portal", "portal-nodeport", { type: "NodePort", ports: [{ port: 80, nodePort: port }] });
  expect(await (await open()).getAttribute("#gitea-ui a", "href")).toMatch(/^http:\/\/127\.0\.0\.1:/);
});
