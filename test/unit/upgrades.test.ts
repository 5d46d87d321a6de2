import { plansOf } from "../../components/catalogue";
import { keyOf, refOf } from "../../model/phase/kube-object";
import { ownObjects } from "../../model/phase/plan-contents";
import { phaseNamed } from "../../model/phase/registry";
import { isSameVersion, objectionTo, versionOfImage } from "../../model/phase/upgrades";
import { wholePlatform } from "../support/platforms";

const digest = (start: string) => `@sha256:${start.padEnd(64, "0")}`;

test.each([
  ["quay.io/ceph/ceph:v20.2.1", "20.2.1"],
  [`registry:80/postgresql:18-minimal${digest("e14f")}`, "18-minimal@e14f00000000"],
  [`example.org/db${digest("14f")}`, undefined],
  ["registry:80/db", undefined],
  ["example.org/db:latest", undefined],
  [undefined, undefined],
])("the version of %s is %s", (reference, version) => expect(versionOfImage(reference)).toBe(version));

test("a tag that has moved is another version, and one that gains its digest is not", () => {
  expect([isSameVersion("18@aa", "18@bb"), isSameVersion("18", "18@bb"), isSameVersion("18@aa", "18")]).toEqual([
    false,
    true,
    true,
  ]);
});

test.each([
  ["1.19.6", "1.19.10", undefined],
  ["1.18.9", "1.19.1", undefined],
  ["18@aa", "18@bb", undefined],
  ["1.19.11", "1.19.10", /downgraded from 1.19.11 to 1.19.10/],
  ["19-trixie", "18.4", /downgraded/],
  ["1.17.2", "1.19.10", /to 1\.18 first/],
  [undefined, "1.19.10", /may be newer/],
])("from %s to %s: %s", (running, pinned, objection) => {
  const program: any = { name: "Rook", skipsNoMinor: true };
  expect(objectionTo({ program, running, pinned })).toEqual(objection && expect.stringMatching(objection));
});

test("MLflow 3.4.0 keeps its image and its schema, and gets the rest of the phase", () => {
  const topology = wholePlatform("local-path");
  const { programs, planAt } = phaseNamed("mlflow")!.upgrades!(topology);
  const look = (plan: any) => {
    const objects = ownObjects(plan);
    const server = objects.find(({ kind }) => kind === "Deployment")!;
    const migrates = JSON.stringify(server).includes('"db","upgrade"');
    return [programs[0]!.versionOf(server), migrates, objects.some(({ kind }) => kind === "DaemonSet")];
  };
  expect(look(planAt!("3.4.0"))).toEqual(["3.4.0", false, true]);
  expect(look(plansOf(topology).get("mlflow"))).toEqual(["3.19.0", true, true]);
  expect(planAt!("2.22.0")).toBeUndefined();
});

test("each program that a phase declares itself has a version", () => {
  const topology = wholePlatform("ceph");
  const versions = [...plansOf(topology)].flatMap(([name, plan]) =>
    (phaseNamed(name)?.upgrades?.(topology).programs ?? []).flatMap((program) =>
      ownObjects(plan)
        .filter((object) => keyOf(refOf(object)) === keyOf(program.object))
        .map((object) => [program.name, program.versionOf(object)]),
    ),
  );
  expect(versions.map(([name]) => name)).toEqual(expect.arrayContaining(["Ceph", "PostgreSQL", "Gitea"]));
  expect(versions.filter(([, version]) => !/^\d/.test(version ?? ""))).toEqual([]);
});
