// What nestor can work out again is written again, however it was damaged.
import fs from "node:fs";
import path from "node:path";
import { mendCheckpoint } from "../../adapters/engine/checkpoint";
import { providerRouteIsStale, rememberProviderRoute } from "../../adapters/engine/provider-route";
import { stackOfRun } from "../../adapters/engine/run-folder";
import { pinnedKeyOptions } from "../../adapters/hosts/ssh";
import { kubectlOn } from "../../adapters/kube/credentials";
import { askBackendNow, backendOf } from "../../adapters/stack/backend";
import { portalFiles } from "../../components/phases/portal/bundle";
import { storeState } from "../support/program";
import { createProject } from "../support/project";
import { topologyText } from "../support/topology";

const project = createProject({ topologies: { lab: topologyText() } });
const stack = project.stack("lab");
const credentials = { cluster: { server: "https://192.0.2.1:6443" }, user: { token: "t" } };
const { XDG_CACHE_HOME } = process.env;

beforeAll(() => {
  process.env.XDG_CACHE_HOME = path.join(project.root, "cache");
  // The files are what is tested, so no tool has to start.
  fs.rmSync(path.join(project.root, ".tools"), { recursive: true, force: true });
  storeState(project, "lab", []);
});

afterAll(() => {
  if (XDG_CACHE_HOME) process.env.XDG_CACHE_HOME = XDG_CACHE_HOME;
  else delete process.env.XDG_CACHE_HOME;
  project.remove();
});

describe.each([
  ["empty", () => ""],
  ["truncated", (text: string) => text.slice(0, text.length / 2)],
  ["zeroed", (text: string) => "\0".repeat(text.length)],
])("%s", (_, damage) => {
  test.each([
    [".nestor/stacks/lab/proved/", () => kubectlOn(stack, { credentials })],
    [".nestor/stacks/lab/known-hosts/", () => pinnedKeyOptions(stack, ["ssh-ed25519 AAAA"])],
    [".nestor/cache/backend/", () => askBackendNow(backendOf(stack), ["version"])],
    [".nestor/state/.pulumi/meta.yaml", () => mendCheckpoint(stack, backendOf(stack))],
    ["cache/nestor/portal/", () => portalFiles()],
  ])("%s is made again", (place, use) => {
    use();
    const file = place.endsWith("/") ? place + fs.readdirSync(path.join(project.root, place))[0] : place;
    const whole = project.read(file);
    expect(damage(whole)).not.toBe(whole);
    project.write(file, damage(whole));
    use();
    expect(project.read(file)).toBe(whole);
  });

  test("provider-digest does not pass for another route", async () => {
    const file = ".nestor/stacks/lab/provider-digest";
    await rememberProviderRoute(stack, "direct");
    expect(providerRouteIsStale(stack, "tunnel")).toBe(true);
    project.write(file, damage(project.read(file)));
    expect(providerRouteIsStale(stack, "direct")).toBe(false);
  });

  test("run.json gives way to the topology file", () => {
    project.write(".nestor/stacks/lab/run.json", damage(JSON.stringify({ lock: "", stack })));
    expect(stackOfRun("lab", project.root)).toEqual(stack);
  });
});
