// Plans, rollbacks and their guards, with the real engine and provider on a real API server.
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { pipeline } from "node:stream";
import { startApiServer, type ApiServer } from "../support/api-server";
import { pendingActions, statePath, targetsOf, urnsIn } from "../support/plans";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";
import { toyProgram } from "../support/toy-phases";

jest.setTimeout(300_000);

let server: ApiServer;
let project: Project;

const bench = (disposable: boolean) => topologyText({ machines: { driver: "sandbox" }, disposable });
const nestor = (...args: string[]) => project.nestor([...args, "-s", "toy"]);
const bareDestroy = (...args: string[]) => project.pulumi(["destroy", "-s", "toy", "--yes", "--skip-preview", ...args]);
const toyNamespaces = async () =>
  (await server.kubectl.list("namespace", { selector: "nestor/phase" })).map(({ metadata }) => metadata.name);
const passwordOf = async (namespace: string) =>
  atob((await server.kubectl.get<any>({ resource: "secret", namespace, name: "login" })).data.password);

beforeAll(async () => {
  server = await startApiServer();
  project = createProject({ topologies: { toy: bench(true) }, index: toyProgram(true) });
  await server.bind(project.stack("toy"));
});

afterAll(async () => {
  await server?.stop();
  project?.remove();
});

test("off a terminal, up shows the plan and changes nothing without --yes", async () => {
  const { stderr } = await exits(2, nestor("up"));
  expect(stderr).toMatch(/top +4 objects +not mounted +\+ mount/);
  expect(stderr).toContain("--yes");
  expect(await toyNamespaces()).toEqual([]);
});

test("a phase refuses to take over an object that is already there", async () => {
  await server.kubectl.run(["create", "clusterrole", "top", "--verb=get", "--resource=pods"]);
  const { stderr } = await exits(2, nestor("up", "--yes"));
  expect(stderr).toContain("would take over what nestor did not create: clusterrole top");
  expect(await toyNamespaces()).not.toContain("top");
  await server.kubectl.run(["delete", "clusterrole", "top"]);
});

test("a gate that runs out of time names the phase, the cause and the log; the half-mounted phase rolls back", async () => {
  project.write("break-top", "");
  const { stderr } = await exits(1, nestor("up", "--yes"));
  expect(stderr).toMatch(/The phase top failed: [^]*top\/never[^]*Full log: (\S+)/);
  expect(fs.readFileSync(/Full log: (\S+)/.exec(stderr)![1]!, "utf8")).toContain("top/never");
  expect(stderr).not.toMatch(/^\s+at /m);
  await succeeds(nestor("rollback", "top", "--yes"));
  expect(await toyNamespaces()).toEqual(["base", "base-extra"]);
  fs.rmSync(path.join(project.root, "break-top"));
});

test("a reviewed plan applies only while nothing has changed", async () => {
  await exits(3, nestor("preview", "--out", "plan.json", "--detailed-exitcode"));
  project.write("topologies/toy.yaml", `${bench(true)}persistence: { mode: bounded }\n`);
  expect((await exits(2, nestor("up", "--plan", "plan.json", "--yes"))).stderr).toContain("the topology has changed");
  project.write("topologies/toy.yaml", bench(true));
  await succeeds(nestor("up", "--plan", "plan.json", "--yes"));
  expect(await toyNamespaces()).toEqual(["base", "base-extra", "top"]);
  expect((await exits(2, nestor("up", "--plan", "plan.json", "--yes"))).stderr).toContain("the plan has changed");
});

test("secrets are generated, shared between phases, and in no state, log or temporary file; state has no absolute path", async () => {
  const password = await passwordOf("base");
  expect(password).toMatch(/^[A-Za-z0-9]{32}$/);
  expect(await passwordOf("top")).toBe(password);
  const logs = fs.readdirSync(path.join(project.root, ".nestor/stacks/toy/logs"));
  for (const file of [statePath("toy"), ...logs.map((log) => `.nestor/stacks/toy/logs/${log}`)]) {
    expect(project.read(file)).not.toContain(password);
    expect(project.read(file)).not.toContain(btoa(password));
  }
  expect(project.read(statePath("toy"))).not.toContain(project.root);
  expect(fs.readdirSync(project.env.TMPDIR!).filter((name) => name.startsWith("kubeconfig"))).toEqual([]);
});

test("hand edits show as repairs of their own phases, and next fixes the first alone", async () => {
  await server.kubectl.run(["patch", "configmap", "settings", "-n", "base", "-p", '{"data":{"state":"bad"}}']);
  await server.kubectl.run(["delete", "secret", "login", "-n", "top"]);
  expect(await pendingActions(project, "toy")).toEqual({ base: "repair", top: "repair" });
  expect((await exits(1, nestor("audit", "state"))).stdout).toMatch(/^fail +phase\/base\//m);
  await succeeds(nestor("next", "--yes"));
  expect(await pendingActions(project, "toy")).toEqual({ top: "repair" });
  await succeeds(project.pulumi(["up", "-s", "toy", "--yes", "--skip-preview", "--refresh"]));
  expect(await passwordOf("top")).toBe(await passwordOf("base"));
  await succeeds(project.pulumi(["preview", "-s", "toy", "--refresh", "--expect-no-changes"]));
});

test("a phase is not removed from under one that needs it, by nestor or by bare pulumi", async () => {
  const before = urnsIn(project, "toy");
  expect((await exits(2, nestor("rollback", "base", "--yes"))).stderr).toContain("base is needed by top");
  expect((await exits(2, nestor("rollback", "bass", "--yes"))).stderr).toContain("Did you mean base?");
  expect((await succeeds(nestor("rollback", "base", "--cascade", "--dry-run"))).stdout).toContain("top, base.");
  expect((await bareDestroy(...targetsOf("base"))).exitCode).not.toBe(0);
  expect(urnsIn(project, "toy")).toEqual(before);
});

test("disposable: false holds at once, before any up has recorded it", async () => {
  const before = urnsIn(project, "toy");
  project.write("topologies/toy.yaml", bench(false));
  for (const command of [["rollback", "top"], ["destroy"]]) {
    expect((await exits(2, nestor(...command, "--yes"))).stderr).toContain("disposable");
  }
  for (const args of [[], targetsOf("top")]) {
    const { exitCode, all } = await bareDestroy(...args);
    expect(exitCode).not.toBe(0);
    expect(all).toContain("disposable");
  }
  project.write("drop-top", "");
  expect((await exits(2, nestor("up", "--yes"))).stderr).toContain("disposable");
  fs.rmSync(path.join(project.root, "drop-top"));
  expect(urnsIn(project, "toy")).toEqual(before);
  expect(await toyNamespaces()).toEqual(["base", "base-extra", "top"]);
});

test("neither an edit nor a missing source drops data; disposable: true holds at once for rollback", async () => {
  project.write("claim-top", "");
  await succeeds(nestor("up", "--yes"));
  expect(project.read(statePath("toy"))).toContain('"protect":true');
  fs.rmSync(path.join(project.root, "claim-top"));
  expect((await exits(2, nestor("up", "--yes"))).stderr).toMatch(/PersistentVolumeClaim top\/data.*disposable/);
  project.write("offline-top", "");
  const { phases } = JSON.parse((await succeeds(nestor("preview", "--json"))).stdout);
  expect(phases.find(({ name }) => name === "top")).toMatchObject({
    name: "top",
    changes: [],
    warnings: [expect.stringContaining("could not expand")],
  });
  fs.rmSync(path.join(project.root, "offline-top"));
  project.write("topologies/toy.yaml", bench(true));
  await succeeds(nestor("rollback", "top", "--yes"));
  expect(await toyNamespaces()).toEqual(["base", "base-extra"]);
});

test("up goes through a tunnel that KUBECONFIG names, and back once the tunnel is gone", async () => {
  const own = project.read(".nestor/stacks/toy/kubeconfig");
  const [address, port] = /127\.0\.0\.1:(\d+)/.exec(own)!;
  const tunnel = net.createServer((client) =>
    pipeline(client, net.connect(Number(port), "127.0.0.1"), client, () => {}),
  );
  await once(tunnel.listen(0, "127.0.0.1"), "listening");
  project.write("tunnel", own.replace(address, `127.0.0.1:${(tunnel.address() as net.AddressInfo).port}`));
  const env = { KUBECONFIG: path.join(project.root, "tunnel") };
  await succeeds(project.nestor(["up", "-s", "toy", "--yes"], { env })).finally(() => tunnel.close());
  expect(fs.readFileSync(path.join(project.home, ".kube/config"), "utf8")).toContain(address);
  await server.kubectl.run(["delete", "secret", "login", "-n", "top"]);
  await succeeds(nestor("up", "--yes"));
  expect(await passwordOf("top")).toBe(await passwordOf("base"));
});

test("an API that is down makes us forget nothing", async () => {
  const before = urnsIn(project, "toy");
  server.freeze();
  try {
    expect((await exits(1, nestor("rollback", "top", "--yes"))).stderr).toContain("Nothing was removed");
    const { stdout } = await succeeds(nestor("preview"));
    expect(stdout).toMatch(/top .* unconfirmed/);
    expect(stdout.match(/^\S+(?= .* gate holds)/gm)).toEqual(["machines"]);
    expect(stdout).not.toMatch(/provider|update clusterrole/);
  } finally {
    server.thaw();
  }
  expect(urnsIn(project, "toy")).toEqual(before);
});

test("a layer taken out of the file goes; bare targeted destroy spares a phase with a longer name", async () => {
  project.write("drop-top", "");
  expect(await pendingActions(project, "toy")).toEqual({ top: "remove" });
  await succeeds(nestor("up", "--yes"));
  await succeeds(bareDestroy(...targetsOf("base")));
  expect(await toyNamespaces()).toEqual(["base-extra"]);
  expect(await server.kubectl.list("clusterrole", { selector: "nestor/phase" })).toHaveLength(1);
});

test("state without its identity record is refused", async () => {
  fs.rmSync(path.join(project.root, ".nestor/stacks/toy/identity.json"));
  for (const command of [
    ["up", "--yes"],
    ["destroy", "--yes"],
    ["rollback", "base-extra", "--yes"],
  ]) {
    expect((await exits(2, nestor(...command))).stderr).toContain("stack adopt");
  }
  expect((await bareDestroy()).exitCode).not.toBe(0);
  expect(await toyNamespaces()).toEqual(["base-extra"]);
});
