// What nestor can work out again is written again, however it was damaged.
import fs from "node:fs";
import path from "node:path";
import { repairCheckpoint } from "../../adapters/engine/checkpoint";
import { providerRouteIsStale, rememberProviderRoute } from "../../adapters/engine/provider-files";
import { stackOfRun } from "../../adapters/engine/run-folder";
import { pinnedKeyOptions } from "../../adapters/hosts/ssh";
import { kubectlOn } from "../../adapters/kube/credentials";
import { leasePort, leasesOf, releaseLeases } from "../../adapters/machines/lima/leases";
import { readAddresses } from "../../adapters/machines/sandbox/addresses";
import { askBackendNow, backendOf } from "../../adapters/stack/backend";
import { portalFiles } from "../../components/phases/portal/bundle";
import { storeState } from "../support/program";
import { createProject } from "../support/project";
import { topologyText } from "../support/topology";

const project = createProject({ topologies: { lab: topologyText() } });
const stack = project.stack("lab");
const credentials = { cluster: { server: "https://192.0.2.1:6443" }, user: { token: "t" } };
const { XDG_CACHE_HOME, XDG_STATE_HOME } = process.env;

beforeAll(() => {
  process.env.XDG_CACHE_HOME = path.join(project.root, "cache");
  process.env.XDG_STATE_HOME = path.join(project.root, "state");
  // The files are what is tested, so no tool has to start.
  fs.rmSync(path.join(project.root, ".tools"), { recursive: true, force: true });
  storeState(project, "lab", []);
});

afterAll(() => {
  for (const [name, value] of Object.entries({ XDG_CACHE_HOME, XDG_STATE_HOME })) {
    if (value) process.env[name] = value;
    else delete process.env[name];
  }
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
    [".nestor/state/.pulumi/meta.yaml", () => repairCheckpoint(stack, backendOf(stack))],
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

  test("Lima's leases are named, and a bench can go once they are removed", async () => {
    const file = "state/nestor/lima-leases.json";
    const port = await leasePort("bench", "api/cp1");
    expect(leasesOf("bench").ports).toEqual({ "api/cp1": port });
    project.write(file, damage(project.read(file)));
    await expect(releaseLeases("bench")).rejects.toThrow(/lima-leases\.json is damaged.*remove it/);
    fs.rmSync(path.join(project.root, file));
    await releaseLeases("bench");
  });

  test("a sandbox's addresses come from their other copy, or else are named", () => {
    const addresses = { format: 1, subnet: "192.0.2.0/24", nodes: { cp1: "192.0.2.11" } };
    const sandbox: any = { folder: path.join(project.root, "kept"), runtimeFolder: path.join(project.root, "run") };
    project.write("kept/addresses.json", damage(JSON.stringify(addresses)));
    project.write("run/addresses.json", JSON.stringify(addresses));
    expect(readAddresses(sandbox)).toEqual(addresses);
    fs.rmSync(sandbox.runtimeFolder, { recursive: true });
    expect(() => readAddresses(sandbox)).toThrow(/kept\/addresses\.json is damaged.*nestor destroy/);
  });

  test("run.json gives way to the topology file", () => {
    project.write(".nestor/stacks/lab/run.json", damage(JSON.stringify({ lock: "", stack })));
    expect(stackOfRun("lab", project.root)).toEqual(stack);
  });
});
