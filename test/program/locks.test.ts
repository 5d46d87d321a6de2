// No command gets as far as a node: the lock comes first.
import { engineLocks, withEngineLock } from "../../adapters/engine/locks";
import { COMMANDS } from "../../cli/catalogue";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(120_000);

const project = createProject({ topologies: { lab: topologyText({ disposable: true }) } });
const stack = project.stack("lab");
const changing = COMMANDS.filter((spec) => spec.stack === "changes");
const named = (lock?: string) => changing.filter((spec) => spec.lock === lock).map(({ name }) => name);
const WORDS: Record<string, string[]> = {
  ansible: ["os-upgrade"],
  hold: ["web", "--release"],
  scale: ["--apply"],
  "test scenarios": ["--run"],
};

afterAll(() => project.remove());

test("these commands alone do not hold the lock from start to end", () => {
  expect(named("none")).toEqual(["kubectl", "ssh", "etcd backup", "refresh", "stack unlock", "stack move"]);
  expect(named("engine")).toEqual([
    ...["up", "next", "revert", "secrets rotate", "rollback", "destroy"],
    ...["stack recover", "stack passphrase", "backup create", "backup restore", "backup rehearse", "test roundtrip"],
  ]);
});

test.each(changing.filter(({ lock }) => lock !== "none"))("$name is refused while another run lives", async (spec) => {
  const words = WORDS[spec.name] ?? (spec.arguments?.startsWith("<") ? ["node1"] : []);
  await withEngineLock(stack, async () => {
    const { stderr } = await exits(2, project.nestor([...spec.name.split(" "), "-s", "lab", "--yes", ...words]));
    expect(stderr).toMatch(new RegExp(`another run holds the stack lab .*process ${process.pid}`));
    expect(engineLocks(stack)).toHaveLength(1);
  });
});

test("a command that only reads needs no lock", async () => {
  await withEngineLock(stack, async () => {
    expect((await succeeds(project.nestor(["test", "scenarios", "-s", "lab"]))).stdout).toContain("node-loss");
    await succeeds(project.nestor(["rollback", "registry", "--dry-run", "-s", "lab"]));
  });
});

test("a new command holds the lock without asking for it, and frees it when it fails", async () => {
  const spec = { name: "novel", summary: "", stack: "changes", examples: [] };
  const catalogue = project.read("cli/catalogue.ts");
  project.write("cli/catalogue.ts", catalogue.replace(/const COMMANDS.* = \[/, `$&${JSON.stringify(spec)},`));
  project.write(
    "cli/commands/novel.ts",
    `import { engineLocks } from "../../adapters/engine/locks";
    export const run = async ({ stack }) => {
      console.log(engineLocks(await stack()).map(({ pid }) => pid === process.pid).join());
      throw new Error("it fails");
    };`,
  );
  expect((await exits(1, project.nestor(["novel", "-s", "lab"]))).stdout).toBe("true");
  expect(engineLocks(stack)).toEqual([]);
});
