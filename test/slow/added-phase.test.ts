// One more phase, built in or a project's own, seen by every command, with the real engine and a real API server.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { packageRoot } from "../../adapters/system/project";
import { openStack } from "../../adapters/stack";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(300_000);

const SOURCE = fs.readFileSync(path.join(__dirname, "../support/wiki-phase.ts"), "utf8");
const DEPLOYMENT = { resource: "deployment.apps", namespace: "wiki", name: "wiki" };
const NOTICE = { resource: "configmap", namespace: "default", name: "wiki-is-up" };

// The API server is the whole cluster here, so there is no machine to make and nothing to bootstrap.
const NO_NODES = `...["machines", "bootstrap"].map((name) => ({
  name, plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }) }))`;

/** Each adds the phase, and gives the project's folder and the layers that mount it. */
const WAYS = {
  async "built in"(project: Project) {
    project.write("components/phases/wiki/index.ts", SOURCE.replaceAll('"../../', '"../../../'));
    const row = `  { name: "wiki", summary: "The team's pages" },\n`;
    project.write(
      "model/topology/graph.ts",
      project.read("model/topology/graph.ts").replace('  { name: "dashboard"', `${row}$&`),
    );
    project.write(
      "index.ts",
      project.read("index.ts").replace("mountStack()", `mountStack({ phases: [${NO_NODES}] })`),
    );
    return { root: project.root, layers: ["wiki"] };
  },
  async "of a user's project"(project: Project) {
    const root = path.join(project.home, "ours");
    fs.cpSync(path.join(packageRoot, "api"), path.join(project.root, "api"), { recursive: true });
    await succeeds(project.nestor(["init", root]));
    const program = `import { mountStack } from "@nestor-planner/nestor";
      ${SOURCE.replace(/from "[^"]+";/g, 'from "@nestor-planner/nestor";').replace("export const", "const")}
      console.log("a word from the program");
      export = mountStack({ phases: [${NO_NODES}, phase] });`;
    fs.writeFileSync(path.join(root, "index.ts"), program);
    return { root, layers: [] };
  },
};

describe.each(Object.entries(WAYS))("a phase %s", (_, add) => {
  let server: ApiServer;
  let project: Project;
  let root: string;
  const nestor = (...args: string[]) => project.nestor(args, { cwd: root });
  const json = async (...args: string[]) => {
    const { stdout, all } = await nestor(...args, "--json");
    if (!stdout) throw new Error(all);
    return JSON.parse(stdout);
  };

  beforeAll(async () => {
    server = await startApiServer();
    project = createProject();
    const added = await add(project);
    root = added.root;
    const nodes = [{ name: "cp1", roles: ["control", "worker"] }];
    const write = (name: string, rest: object) =>
      fs.writeFileSync(path.join(root, `topologies/${name}.yaml`), topologyText({ nodes, disposable: true, ...rest }));
    write("site", { layers: [...added.layers, "portal"], replicas: { wiki: 2 } });
    // This process knows no wiki, and binds by the stack's name alone.
    write("lab", {});
    await server.bind(openStack("lab", root));
    write("lab", { layers: added.layers });
    await server.addNode("cp1");
  });

  afterAll(async () => {
    await server?.stop();
    project?.remove();
  });

  test("is in validate, graph and preview", async () => {
    expect((await json("stack", "validate", "-s", "site")).needs.wiki).toEqual(["bootstrap"]);
    expect((await succeeds(nestor("graph", "-s", "lab"))).stdout).toMatch(/● wiki +The team's pages/);
    expect((await json("preview", "-s", "lab")).phases).toContainEqual(
      expect.objectContaining({ name: "wiki", action: "mount" }),
    );
  });

  test("has its image in the bundle", async () => {
    const { images } = await json("artifact", "bundle", path.join(project.home, "bundle"), "-s", "lab");
    expect(images).toEqual(["registry.example.org/team/wiki:1.2.3"]);
  });

  test("has its UI in the portal, and its flow in the policies at both ends", async () => {
    await succeeds(project.pulumi(["stack", "init", "site"], { cwd: root }));
    const { stdout } = await succeeds(project.pulumi(["preview", "--stack", "site", "--json"], { cwd: root }));
    const inputsOf = (end: string) => JSON.parse(stdout).steps.find(({ urn }) => urn.endsWith(end))?.newState.inputs;
    const { endpoints } = JSON.parse(inputsOf("ConfigMap::portal/portal").data["settings.json"]);
    expect(endpoints.at(-1)).toMatchObject({ id: "wiki-ui", declared: true, route: "nodeport", layer: "platform" });
    expect(inputsOf("::wiki/wiki-status-egress").spec.egress[0].ports).toEqual([{ protocol: "TCP", port: 8080 }]);
    expect(JSON.stringify(inputsOf("::portal/wiki-status-ingress").spec.ingress[0].from)).toContain('"wiki"');
    expect(inputsOf("Deployment::wiki/wiki").spec.replicas).toBe(2);
  });

  test("mounts with its task, and is then in access and audit", async () => {
    const up = nestor("up", "-s", "lab", "--yes");
    while (up.exitCode === null && !(await server.kubectl.get(DEPLOYMENT))) await sleep(200);
    if (up.exitCode === null) await server.markRolledOut(DEPLOYMENT);
    await succeeds(up);
    expect(await server.kubectl.get(NOTICE)).toBeDefined();
    // No pod runs behind its Service.
    const { endpoints } = await json("access", "-s", "lab");
    expect(endpoints).toContainEqual(expect.objectContaining({ id: "wiki-ui", verdict: "drift" }));
    const { checks } = await json("audit", "state", "-s", "lab");
    expect(checks).toContainEqual(expect.objectContaining({ id: expect.stringContaining("wiki"), status: "ok" }));
  });

  test("rolls back, with its task's undo", async () => {
    await succeeds(nestor("rollback", "wiki", "-s", "lab", "--yes"));
    expect(await server.kubectl.get({ resource: "namespace", name: "wiki" })).toBeUndefined();
    expect(await server.kubectl.get(NOTICE)).toBeUndefined();
  });
});
