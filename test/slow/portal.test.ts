// The portal on a real cluster, seen through Chromium.
import net from "node:net";
import type { Browser, Page } from "playwright-core";
import { sandboxDriver } from "../../adapters/machines/sandbox/driver";
import { launchChromium, loadUntil } from "../support/browser";
import { createProject, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

const MINUTE = 60_000;
const MARKUP = `<img src=x onerror="document.title='ran'"><b>shop</b>`;

// The worker is first by name, so it is the link until it stops.
const nodes = [
  { name: "cp", roles: ["control", "worker"] },
  { name: "a-worker", roles: ["worker"] },
];
const lab = topologyText({ disposable: true, machines: { driver: "sandbox" }, nodes, layers: ["portal"] });
const project = createProject({ topologies: { lab } });
const nestor = (command: string, ...args: string[]) => project.nestor([command, "-s", "lab", ...args]);
const kubectl = async (...args: string[]) => (await succeeds(nestor("kubectl", ...args))).stdout;
const addressOf = (node: string) => kubectl("get", "node", node, "-o", "jsonpath={.status.addresses[0].address}");
const nodePortOf = (service: string) =>
  kubectl("get", "service", service, "-n", "portal", "-o", "jsonpath={.spec.ports[0].nodePort}");

let browser: Browser;
let page: Page;
let worker: string;
let control: string;
let mountOutput: string;

beforeAll(async () => {
  mountOutput = (await succeeds(nestor("up", "--yes"))).all!;
  [worker, control] = await Promise.all([addressOf("a-worker"), addressOf("cp")]);
  browser = await launchChromium();
  page = await browser.newPage();
}, 12 * MINUTE);

afterAll(async () => {
  await browser?.close();
  await succeeds(nestor("destroy", "--yes"));
  project.remove();
}, 3 * MINUTE);

jest.setTimeout(6 * MINUTE);

test("up and access give the URL of a portal that loads, with no outside asset, and its link answers", async () => {
  const url = `http://${worker}:${await nodePortOf("portal-nodeport")}`;
  expect(mountOutput).toContain(url);
  expect(JSON.parse((await succeeds(nestor("access", "--json"))).stdout)).toEqual({
    endpoints: [{ id: "portal-ui", url, verdict: "match" }],
  });
  const origins = new Set<string>();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  await loadUntil(page, url, "#portal-ui[data-verdict=match]");
  expect(await page.getAttribute("#portal-ui a", "href")).toBe(url);
  const [response] = await Promise.all([page.waitForResponse(`${url}/`), page.click("#portal-ui a")]);
  expect(response.status()).toBe(200);
  expect([...origins]).toEqual([url]);
});

test("a stranger's Service is extra, its link answers, and markup in its annotation shows as text", async () => {
  await kubectl("expose", "deployment", "portal", "-n", "portal", "--name=shop", "--type=NodePort", "--labels=by=test");
  await kubectl("annotate", "service", "shop", "-n", "portal", `description=${MARKUP}`);
  const shop = '[id="portal/shop"][data-verdict=extra]';
  await loadUntil(page, page.url(), `${shop} a`);
  expect(await page.innerText(`${shop} .purpose`)).toBe(MARKUP);
  expect(await page.locator("main img, main b").count()).toBe(0);
  await loadUntil(page, (await page.getAttribute(`${shop} a`, "href"))!, "#portal-ui");
});

test("without its NodePort Service it shows drift, through a forward; after up it links to the new port", async () => {
  await kubectl("delete", "service", "portal-nodeport", "shop", "-n", "portal");
  const forward = nestor("access", "--forward");
  let local = "";
  try {
    local = await new Promise<string>((resolve, reject) => {
      forward.stdout!.on("data", (text) => /http:\/\/127\.0\.0\.1:\d+/.exec(String(text))?.forEach(resolve));
      void forward.then(({ all }) => reject(new Error(all)));
    });
    await loadUntil(page, local, "#portal-ui[data-verdict=drift]");
    expect(await page.locator("#portal-ui a").count()).toBe(0);

    await succeeds(nestor("up", "--yes"));
    const url = `http://${worker}:${await nodePortOf("portal-nodeport")}`;
    await loadUntil(page, local, `#portal-ui[data-verdict=match] a[href="${url}"]`);
    await loadUntil(page, url, "#portal-ui");
  } finally {
    forward.kill("SIGINT");
  }
  expect((await forward).exitCode).toBe(0);
  const leftover = net.connect(Number(new URL(local).port), "127.0.0.1");
  await new Promise((resolve) => leftover.on("error", resolve).on("connect", resolve));
  expect(leftover.errored?.message).toContain("ECONNREFUSED");
});

test("a stopped node is not the link", async () => {
  const url = `http://${control}:${await nodePortOf("portal-nodeport")}`;
  await sandboxDriver.provisioner!.stop(project.stack("lab"), "a-worker");
  // At once, while Kubernetes still calls the node Ready.
  expect(JSON.parse((await succeeds(nestor("access", "--json"))).stdout).endpoints[0].url).toBe(url);
  await loadUntil(page, url, `#portal-ui a[href="${url}"]`);
  expect(await page.innerText(".nodes")).toContain("a-worker is not Ready");
});
