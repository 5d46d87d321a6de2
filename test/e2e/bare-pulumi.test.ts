// What the program and the runner hold to with the real engine, whoever starts it. No cluster is needed.
import { targetsOf, urnsIn } from "../support/plans";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(300_000);

// Its first task edits the topology, as an operator might, and its second writes down the tags that it is given.
const PROGRAM = `
import fs from "node:fs";
import { z } from "zod";
import { mountStack } from "./components/base/mount";
import { defineTask } from "./components/runner/task";

const edit = defineTask("edit", z.void(), async ({ stack }) => fs.appendFileSync(stack.file, "hardening: { tags: [upgrade] }\\n"));
const note = defineTask("note", z.object({ file: z.string() }), async ({ stack, input }) => {
  if (stack.name === "failing") throw new Error("the disk is full\\nof Refused: notes");
  fs.writeFileSync(input.file, stack.topology.hardening.tags.join());
});
const plan = (...tasks) => ({ perimeter: {}, steps: tasks.map((task) => ({ kind: "tasks", tasks: [task] })), gate: { checks: [], timeoutSeconds: 1 } });

export = mountStack({ phases: [
  { name: "machines", tasks: [edit, note], plan: ({ stack }) => plan({ name: "edit", ...edit.call() }, { name: "note", ...note.call({ file: stack }) }) },
  { name: "bootstrap", plan: () => plan() },
] });
`;

const STACKS = ["bare", "ours", "failing", "listed"];
const project = createProject({
  topologies: Object.fromEntries(STACKS.map((name) => [name, topologyText()])),
  index: PROGRAM,
});
const pulumi = (stack: string, ...args: string[]) => succeeds(project.pulumi([...args, "--stack", stack]));

afterAll(() => project.remove());

test("bare up mounts machines alone on a new bench, and an edit during the run does not reach its tasks", async () => {
  await succeeds(project.pulumi(["stack", "init", "bare"]));
  await pulumi("bare", "up", "--yes", ...targetsOf("machines"));
  expect(urnsIn(project, "bare").filter((urn) => /bootstrap|\/seal$/.test(urn))).toEqual([
    expect.stringMatching(/::machines\/seal$/),
  ]);
  expect(project.stack("bare").topology.hardening.tags).toEqual(["upgrade"]);
  expect(project.read("bare")).toBe("audit,detection");
});

test("nor does it under nestor", async () => {
  await succeeds(project.nestor(["next", "-s", "ours", "--yes"]));
  expect(project.stack("ours").topology.hardening.tags).toEqual(["upgrade"]);
  expect(project.read("ours")).toBe("audit,detection");
});

test("a task's failure is told once and whole, whatever words it holds", async () => {
  const { stderr } = await exits(1, project.nestor(["next", "-s", "failing", "--yes"]));
  expect(stderr).toMatch(/The phase machines failed: the disk is full\nof Refused: notes\nFull log: \S+machines\S*$/);
  expect(stderr.match(/the disk is full/g)).toHaveLength(1);
});

test("off a terminal, each Command's line of a preview names its phase", async () => {
  await succeeds(project.pulumi(["stack", "init", "listed"]));
  const { stdout } = await pulumi("listed", "preview");
  const names = [...stdout.matchAll(/command:local:Command (\S+) create/g)].map(([, name]) => name);
  expect(names).toEqual(
    expect.arrayContaining(["machines/entry", "machines/task/edit", "bootstrap/entry", "bootstrap/seal"]),
  );
  expect(names.filter((name) => !/^(machines|bootstrap)\//.test(name!))).toEqual(["secret-seed"]);
});
