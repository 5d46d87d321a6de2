// What a release stored must open in every later one. Each folder of test/fixtures/ comes from a real mount.
import fs from "node:fs";
import path from "node:path";
import { readRecord } from "../../adapters/stack/identity-record";
import { startApiServer, type ApiServer } from "../support/api-server";
import { bareChanges, urnsIn } from "../support/plans";
import { createProject, succeeds, type Project } from "../support/project";

jest.setTimeout(300_000);

const FIXTURES = path.join(__dirname, "../fixtures");

describe.each(fs.readdirSync(FIXTURES).filter((name) => name.startsWith("format-")))("%s", (format) => {
  const stored = (file: string) => fs.readFileSync(path.join(FIXTURES, format, file), "utf8");
  let project: Project;
  let server: ApiServer;

  beforeAll(async () => {
    server = await startApiServer();
    project = createProject({ topologies: { sandbox: stored("topology.yaml") } });
    for (const file of ["identity.json", "history.jsonl", "passphrase.json"])
      project.write(`.nestor/stacks/sandbox/${file}`, stored(file));
    project.write("Pulumi.sandbox.yaml", stored("stack-config.yaml"));
    await succeeds(project.pulumi(["stack", "init", "sandbox"]));
    await succeeds(project.pulumi(["stack", "import", "--stack", "sandbox"], { input: stored("state.json") }));
  });

  afterAll(async () => {
    await server?.stop();
    project?.remove();
  });

  test("the identity record and the history open whole", async () => {
    expect(readRecord(project.stack("sandbox"))).toMatchObject(JSON.parse(stored("identity.json")));
    const { stdout } = await succeeds(project.nestor(["artifact", "runs", "-s", "sandbox", "--json"]));
    for (const line of stored("history.jsonl").split("\n").filter(Boolean))
      expect(stdout).toContain(JSON.parse(line).id);
  });

  test("nothing in state would be replaced or deleted", async () => {
    const { resources } = JSON.parse(stored("state.json")).deployment;
    expect(urnsIn(project, "sandbox")).toHaveLength(resources.length);
    // The provider compares objects only on a cluster that has them. Secrets' values are encrypted, so they go without.
    const objects = resources.filter(({ type }) => type.startsWith("kubernetes:"));
    await server.apply(
      ...objects.map(({ inputs }) => (inputs.kind === "Secret" ? { ...inputs, data: {}, stringData: {} } : inputs)),
    );
    await server.bind(project.stack("sandbox"));
    const changes = await bareChanges(project, "sandbox");
    expect(changes).toContainEqual(expect.objectContaining({ op: "update", urn: expect.stringMatching(/::cluster$/) }));
    expect(changes.filter(({ op }) => op === "replace" || op === "delete").map(({ urn }) => urn)).toEqual([]);
  });
});
