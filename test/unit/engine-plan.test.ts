import { planOf, unconfirmedWarning, type EngineStep } from "../../model/engine/run";

const COMMAND = "command:local:Command";
const urnOf = (phase: string, type: string, name: string) =>
  `urn:pulumi:lab::nestor::nestor:phase:${phase}$${type}::${name}`;
const lastPassedGate = (digest: string) => ({ inputs: { environment: { NESTOR_DIGEST: digest } } });

const command = (op: string, name: string, phase = "registry"): EngineStep => ({
  op,
  type: COMMAND,
  urn: urnOf(phase, COMMAND, name),
});
const seal = (op: string, digest = "a"): EngineStep => ({
  ...command(op, "seal"),
  old: lastPassedGate("a"),
  new: lastPassedGate(digest),
});

function object(op: string, kind = "Service"): EngineStep {
  const type = `kubernetes:core/v1:${kind}`;
  return { op, type, urn: urnOf("registry", type, "registry/web") };
}

test.each<[string, string, EngineStep[]]>([
  ["a first run", "mount", [command("create", "entry"), object("create"), seal("create")]],
  ["a first run that failed before the seal", "mount", [command("create", "entry")]],
  ["the run after that one", "mount", [command("update", "entry"), seal("create")]],
  ["another digest", "update", [object("update"), seal("update", "b")]],
  ["a task that follows the nodes", "update", [command("update", "task/route"), seal("same")]],
  ["a seal that runs again unchanged", "repair", [command("update", "entry"), seal("update")]],
  ["an object that was deleted by hand", "repair", [object("refresh"), object("create"), seal("same")]],
  ["a deleted entry", "remove", [seal("delete"), object("delete"), command("delete", "entry")]],
  ["a refresh that finds nothing", "none", [object("refresh"), object("same"), seal("same")]],
])("%s is read as %s", (_, action, steps) => {
  expect(planOf(steps, [], ["registry"])).toMatchObject([{ name: "registry", action }]);
});

test("phases come in the topology's order, then a user's in the order in which they were entered", () => {
  const refreshed = command("refresh", "entry", "late");
  const entered = ["registry", "early", "bootstrap", "late"].map((phase) => command("same", "entry", phase));
  const plan = planOf([refreshed, ...entered], [], ["machines", "bootstrap", "registry"]);
  expect(plan.map(({ name }) => name)).toEqual(["bootstrap", "registry", "early", "late"]);
});

describe("a phase's details", () => {
  const steps = [object("refresh", "Secret"), object("update"), object("create", "ConfigMap"), seal("update", "b")];
  const warning = (message: string, phase = "registry") => ({
    severity: "warning",
    message,
    urn: urnOf(phase, COMMAND, "seal"),
  });

  test("are its digest, its objects, their changes and its own warnings", () => {
    expect(planOf(steps, [warning("slow"), warning("not ours", "portal")], [])).toMatchObject([
      {
        digest: "b",
        objects: 2,
        changes: ["create configmap registry/web", "update service registry/web"],
        warnings: ["slow"],
      },
    ]);
  });

  test("show a check that could not run as a finding, which is no reason to repair", () => {
    const type = "pulumi:providers:kubernetes";
    const guesses = [object("update"), { op: "update", type, urn: urnOf("registry", type, "cluster") }, seal("same")];
    const blind = warning("The provider for this resource has inputs that are not known during preview.");
    expect(planOf(guesses, [blind, warning(unconfirmedWarning("registry", "no answer"))], [])).toMatchObject([
      { action: "none", findings: ["unconfirmed: no answer"], warnings: [] },
    ]);
  });

  test("leave out the updates that the engine plans with no cluster to compare with", () => {
    const blind = warning("The provider for this resource has inputs that are not known during preview.");
    expect(planOf(steps, [blind], [])).toMatchObject([{ changes: ["create configmap registry/web"], warnings: [] }]);
  });
});
