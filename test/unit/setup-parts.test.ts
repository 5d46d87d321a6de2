import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { stagesOf } from "../../tools/setup/parts";
import { lackOf, needsOf } from "../../tools/setup/test-needs";

const filesOf = (suite: string) =>
  fs.readdirSync(path.join(packageRoot, "test", suite)).map((name) => path.join(packageRoot, "test", suite, name));

test.each([
  [[], true, [["core"], ["sandbox"], ["cilium", "bricks", "platform", "tests"]]],
  [[], false, [["core"]]],
  [["sandbox"], true, [["core"], ["sandbox"]]],
  [["bricks", "core"], true, [["core"], ["bricks"]]],
  [["pulumi", "lima"], false, [["pulumi", "lima"]]],
])("set-up of %j (root: %s) goes in stages", (args, asRoot, stages) => {
  expect(stagesOf(args, asRoot)).toEqual(stages);
});

test("an unknown name is refused with the parts and the tools", () => {
  expect(() => stagesOf(["constructor"])).toThrow(/constructor.* core, sandbox, .* kubectl/);
});

test("a test run sets up what its files need", () => {
  expect(needsOf(filesOf("e2e")).sort()).toEqual(["api-server", "core", "lima", "quick-sandbox", "tests"]);
  expect(needsOf(["/a/test/e2e/lima-template.test.ts"])).toEqual(["lima"]);
  expect(needsOf(["/a/test/slow/bricks.test.ts"])).toEqual(expect.arrayContaining(["sandbox", "bricks"]));
  expect(needsOf(["/a/test/slow/bricks.test.ts"])).not.toContain("platform");
  expect(needsOf(["/a/test/slow/platform-run.test.ts"])).toContain("platform");
  expect(needsOf([])).toEqual([]);
});

test("without root, only suites that dial no node run, and they need no part that takes root", () => {
  const files = [...filesOf("e2e"), ...filesOf("slow")].filter((file) => file.endsWith(".test.ts"));
  const runnable = files.filter((file) => lackOf(file, false) !== "root on Linux");
  expect(runnable.map((file) => path.basename(file))).toContain("pulumi-plugins.test.ts");
  expect(runnable.map((file) => path.basename(file))).not.toContain("sandbox.test.ts");
  expect(needsOf(runnable).sort()).toEqual(["api-server", "core", "lima"]);
  expect(files.filter((file) => lackOf(file, true))).toEqual([]);
});
