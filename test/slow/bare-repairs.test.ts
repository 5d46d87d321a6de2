// The example sandbox under bare `pulumi` alone: mounted, damaged by hand, fixed, and taken off phase by phase.
import { DAMAGE, keepSpareNodeEmpty } from "../support/damage";
import { benchOf, tracesOnHost } from "../support/mounted";
import { bareChanges, phasesOf, targetsOf } from "../support/plans";
import { createProject, succeeds } from "../support/project";

jest.setTimeout(900_000);

const project = createProject();
const bench = benchOf(project, "sandbox");
const UNASKED = ["--yes", "--skip-preview"];
const damagedPhases = async () => phasesOf(await bareChanges(project, "sandbox", "--refresh")).sort();

beforeAll(async () => {
  await succeeds(project.pulumi(["stack", "init", "sandbox"]));
  await succeeds(bench.pulumi("up", ...UNASKED, ...["machines", "bootstrap"].flatMap(targetsOf)));
  await keepSpareNodeEmpty(bench);
  await succeeds(bench.pulumi("up", ...UNASKED));
});

afterAll(async () => {
  await bench.tearDown();
  project.remove();
});

// Each preview also shows that the repair before it left nothing pending.
test.each(DAMAGE)(
  "%s: preview --refresh names %j alone, and up --refresh repairs it",
  async (_what, phases, inflict) => {
    await inflict(bench);
    expect(await damagedPhases()).toEqual(phases.toSorted());
    await succeeds(bench.pulumi("up", "--refresh", ...UNASKED));
  },
);

test("then nothing is pending", async () => {
  expect(await damagedPhases()).toEqual([]);
});

test("pulumi destroy takes every phase off, and leaves nothing on this machine", async () => {
  const { id } = bench.record()!;
  await succeeds(bench.pulumi("destroy", ...UNASKED));
  expect(await tracesOnHost(id)).toEqual([]);
});
