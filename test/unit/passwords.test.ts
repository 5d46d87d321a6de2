import { keepLaterRotations } from "../../adapters/kube/rotations";
import { readRecord, updateRecord } from "../../adapters/stack/identity-record";
import { stackFiles } from "../../adapters/stack/shared-files";
import { usedPasswords } from "../../cli/runs/rotation";
import { plansOf } from "../../components/catalogue";
import { withRotations } from "../../model/phase/passwords";
import { placeholdersIn } from "../../model/phase/placeholders";
import { wholePlatform } from "../support/platforms";
import { createProject } from "../support/project";
import { topologyText } from "../support/topology";

const topology = wholePlatform("local-path", { target_kind: "prod" });
const passwords = usedPasswords({ topology } as any);
const plans = plansOf(topology);

test("every generated secret can be rotated, but for those that open nothing or that encrypt stored data", () => {
  const generated = placeholdersIn(JSON.stringify([...plans.values()])).filter(({ kind }) => kind === "secret");
  const fixed = new Set(generated.map(({ name }) => name).filter((name) => !passwords.some((it) => it.name === name)));
  expect([...fixed].sort()).toEqual([
    "dashboard-csrf-key",
    "gitea-secret-key",
    "node-copies-key",
    "registry-http-secret",
    "seaweedfs-access-key",
  ]);
});

test.each(passwords)(
  "$name changes in its phases alone, and a plan of before has nothing left of it",
  ({ name, phases }) => {
    const rotations = { [name]: { suffix: "0f", seed: "", date: "", by: "" } };
    const rotated = (phase: string) => withRotations(topology, phase, plans.get(phase)!, rotations);
    const same = (plan: object, phase: string) => JSON.stringify(plan) === JSON.stringify(plans.get(phase));
    expect([...plans.keys()].filter((phase) => !same(rotated(phase), phase))).toEqual(phases);
    expect(phases.filter((phase) => !same(withRotations(topology, phase, rotated(phase), {}), phase))).toEqual([]);
  },
);

test("a restore keeps the rotations that this clone made after the backup", async () => {
  const project = createProject({ topologies: { lab: topologyText() } });
  const stack = project.stack("lab");
  const on = (date: string, seed = "ours") => ({ suffix: "0f", seed, date, by: "ada" });
  await updateRecord(stack, (record) => ({
    ...record,
    rotations: { db: on("2026-02"), old: on("2026-03", "another") },
  }));
  const own = stackFiles(stack);
  await updateRecord(stack, (record) => ({ ...record, rotations: { db: on("2026-01"), git: on("2026-01") } }));
  const urn = "urn:pulumi:lab::nestor::nestor:phase:bootstrap$command:local:Command::secret-seed";
  await keepLaterRotations(stack, own, [{ urn, type: "command:local:Command", id: "ours" }]);
  expect(readRecord(stack)!.rotations).toEqual({ db: on("2026-02"), git: on("2026-01") });
  project.remove();
});
