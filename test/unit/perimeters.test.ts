import { plansOf } from "../../components/catalogue";
import { checkCalls } from "../../components/runner/lookup";
import { PHASES } from "../../model/topology/graph";
import { describeRef, refOf } from "../../model/phase/kube-object";
import { outsidePerimeter } from "../../model/phase/perimeter";
import { placeholdersIn } from "../../model/phase/placeholders";
import { ownObjects } from "../../model/phase/plan-contents";
import { VARIANTS } from "../support/platforms";

const repeated = (items: string[]) => items.filter((item, index) => items.indexOf(item) !== index);

describe.each(VARIANTS)("the whole platform on %s", (_, topology) => {
  const plans = [...plansOf(topology)];

  test("includes every phase of its backend", () => {
    const wanted = PHASES.filter(
      (row) => !row.implied && (row.backend ?? topology.storage.backend) === topology.storage.backend,
    ).map(({ name }) => name);
    expect(plans.map(([name]) => name)).toEqual(expect.arrayContaining(wanted));
  });

  test("each phase's own objects lie inside its perimeter", () => {
    const strays = plans.flatMap(([name, plan]) =>
      outsidePerimeter(plan.perimeter, ownObjects(plan)).map((object) => `${name}: ${object}`),
    );
    expect(strays).toEqual([]);
  });

  test("no object and no namespace has two owners", () => {
    expect(repeated(plans.flatMap(([, plan]) => ownObjects(plan).map((object) => describeRef(refOf(object)))))).toEqual(
      [],
    );
    expect(repeated(plans.flatMap(([, { perimeter }]) => perimeter.namespaces ?? []))).toEqual([]);
  });

  test("every task that a plan names exists, and takes the input that it is given", () => {
    for (const [name, plan] of plans) expect(() => checkCalls(name, plan)).not.toThrow();
  });

  test("a task's output is read only after that task, in its own phase", () => {
    const early = plans.flatMap(([phase, { steps }]) => {
      const known = new Set<string>();
      return steps.flatMap((step) => {
        const read = placeholdersIn(JSON.stringify(step)).filter(
          ({ kind, name }) => kind === "output" && !known.has(name),
        );
        if (step.kind === "tasks") for (const task of step.tasks) if (task.secretOutput) known.add(task.name);
        return read.map(({ name }) => `${phase}: ${name}`);
      });
    });
    expect(early).toEqual([]);
  });
});
