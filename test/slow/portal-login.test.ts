// From the portal to a session in Gitea, over plain HTTP, in each exposition mode. The tests follow one cluster.
import execa from "execa";
import type { Browser } from "playwright-core";
import { launchChromium, loadUntil } from "../support/browser";
import { createProject, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

const MINUTE = 60_000;
const project = createProject({
  index: `import { mountStack } from "./components/base/mount";
import { phases } from "./test/support/brick-phases";
export = () => mountStack({ phases: phases.filter(({ name }) => name === "forge") });
`,
});
const nestor = (command: string, ...args: string[]) => project.nestor([command, "-s", "lab", ...args]);
let browser: Browser;

async function mount(mode: string) {
  const file = { disposable: true, machines: { driver: "sandbox" }, layers: ["storage-simple", "portal"] };
  project.write("topologies/lab.yaml", topologyText({ ...file, exposition: { mode } }));
  await succeeds(nestor("up", "--yes"));
}

function urlsIn(json: string): Record<string, string | null> {
  return Object.fromEntries(JSON.parse(json).endpoints.map(({ id, url }: { id: string; url: string }) => [id, url]));
}

/** With nothing but what the portal says: its login, and what its command prints. */
async function logIn(portal: string, gitea: string) {
  const page = await browser.newPage();
  await loadUntil(page, portal, "#gitea-ui code");
  const login = (await page.textContent("#gitea-ui strong"))!;
  const command = (await page.locator("#gitea-ui code").last().textContent())!;
  const env = { ...project.env, PATH: `${project.root}:${project.env.PATH}` };
  const { stdout: password } = await execa("sh", ["-c", command], { cwd: project.root, env });
  await loadUntil(page, `${gitea}/user/login`, "#user_name");
  await page.fill("#user_name", login);
  await page.fill("#password", password);
  await Promise.all([page.waitForURL(`${gitea}/`), page.press("#password", "Enter")]);
  await page.goto(`${gitea}/user/settings`);
  expect(await page.inputValue("#username")).toBe(login);
  await page.close();
}

jest.setTimeout(12 * MINUTE);
beforeAll(async () => void (browser = await launchChromium()));
afterAll(async () => {
  await browser?.close();
  await succeeds(nestor("destroy", "--yes"));
  project.remove();
});

test.each([
  ["nodeport", /:3[012]\d{3}$/, /:3[012]\d{3}$/],
  ["hostport", /:8080$/, /:3000$/],
])("by %s", async (mode, portalPort, giteaPort) => {
  await mount(mode);
  const urls = urlsIn((await succeeds(nestor("access", "--json"))).stdout);
  expect(urls).toMatchObject({
    "portal-ui": expect.stringMatching(portalPort),
    "gitea-ui": expect.stringMatching(giteaPort),
  });
  expect(await (await fetch(urls["portal-ui"]!)).text()).toContain(`href="${urls["gitea-ui"]}"`);
  await logIn(urls["portal-ui"]!, urls["gitea-ui"]!);
});

test("by a forward, where nothing is exposed", async () => {
  await mount("none");
  expect(Object.values(urlsIn((await succeeds(nestor("access", "--json"))).stdout)).filter(Boolean)).toEqual([]);
  const forward = nestor("access", "portal-ui", "gitea-ui", "--forward", "--json");
  try {
    const printed = new Promise<string>((resolve) => forward.stdout!.once("data", (text) => resolve(String(text))));
    const urls = urlsIn(await Promise.race([printed, forward.then(({ all }) => Promise.reject(new Error(all)))]));
    await logIn(urls["portal-ui"]!, urls["gitea-ui"]!);
  } finally {
    forward.kill("SIGINT");
    await forward;
  }
});
