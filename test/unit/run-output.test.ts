import { LiveLines } from "../../cli/runs/live-lines";
import { planText } from "../../cli/runs/plan-text";
import { planOf, type EngineStep } from "../../model/engine/run";
import { topologyOf } from "../support/topology";

const step = (op: string, type: string, name: string): EngineStep => ({
  op,
  type,
  urn: `urn:pulumi:lab::nestor::nestor:phase:bootstrap$${type}::${name}`,
});
const command = (op: string, name: string) => step(op, "command:local:Command", name);
const object = (op: string, name: string) => step(op, "kubernetes:core/v1:Service", `apps/${name}`);
const many = (op: string) => Array.from({ length: 12 }, (_, index) => object(op, `${op}-${index}`));

function printedBy(...steps: EngineStep[]) {
  const printed: string[] = [];
  const spy = jest.spyOn(console, "error").mockImplementation((text) => printed.push(text.replace(/ in .*/, "")));
  const { isTTY } = process.stderr;
  process.stderr.isTTY = false;
  const lines = new LiveLines(["bootstrap"], true);
  process.stderr.isTTY = isTTY;
  for (const one of steps) for (const kind of ["started", "finished"] as const) lines.onEvent({ kind, step: one });
  lines.close();
  spy.mockRestore();
  return printed.map((line) => line.replace("bootstrap: ", ""));
}

describe("a phase's lines", () => {
  test("end in done when its work comes after its seal", () => {
    expect(printedBy(command("same", "seal"), command("create", "secret-seed")).at(-1)).toBe("done");
  });

  test("end in stopped when the run ends before its seal", () => {
    expect(printedBy(command("create", "entry"), object("create", "web"))).toEqual(["started", "stopped"]);
  });

  test("name what an update replaces and deletes", () => {
    const steps = [object("replace", "a"), command("update", "seal"), object("delete", "b")];
    expect(printedBy(...steps)).toEqual(["started", "replace service apps/a", "done", "delete service apps/b"]);
  });

  test("end in removed when the phase goes", () => {
    const steps = [command("delete", "seal"), object("delete", "web"), command("delete", "entry")];
    expect(printedBy(...steps)).toEqual(["started", "delete service apps/web", "removed"]);
  });
});

test.each([
  ["update", command("update", "seal")],
  ["mount", command("create", "seal")],
  ["remove", command("delete", "entry")],
])("the plan of a phase to %s prints every deletion", (_, mark) => {
  const phases = planOf([...["create", "delete", "replace", "update"].flatMap(many), mark], [], ["bootstrap"]);
  const text = planText({ name: "lab", topology: topologyOf() } as any, { phases, leftovers: [] } as any);
  expect(text.match(/^bootstrap: (delete|replace) service /gm)).toHaveLength(24);
});
