import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { writeProject } from "../../adapters/stack/new-project";
import { packageRoot } from "../../adapters/system/project";

let folder;
const at = (file) => path.join(folder, file);

beforeEach(() => (folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor init "))));
afterEach(() => fs.rmSync(folder, { recursive: true }));

test("a new project validates its own topologies and finds nestor's loader", async () => {
  const nestor = path.join(packageRoot, "nestor");
  await execa(nestor, ["init", at("a/b")]);
  const cwd = at("a/b");
  fs.renameSync(at("a/b/topologies/sandbox.example.yaml"), at("a/b/topologies/ours.yaml"));
  const { stdout } = await execa(nestor, ["stack", "validate", "-s", "ours", "--json"], { cwd });
  expect(JSON.parse(stdout).sequence).toContain("bootstrap");
  const nodeargs = /nodeargs: (.*)/.exec(fs.readFileSync(at("a/b/Pulumi.yaml"), "utf8"))![1].split(" ");
  expect((await execa(process.execPath, [...nodeargs, "-p", "'.ts' in require.extensions"], { cwd })).stdout).toBe(
    "true",
  );
});

test("the user's own files are kept, and git ignores the state", async () => {
  fs.writeFileSync(at(".gitignore"), "*.log\r\nnode_modules");
  fs.writeFileSync(at("package.json"), '{"name":"ours"}');
  writeProject(folder);
  expect(JSON.parse(fs.readFileSync(at("package.json"), "utf8"))).toMatchObject({
    name: "ours",
    dependencies: { "@nestor-planner/nestor": `file:${packageRoot}` },
  });
  await execa("git", ["init"], { cwd: folder });
  const ignored = ["a.log", ".nestor/state/x.json", ".nestor/stacks/a/kubeconfig", "topologies/site.yaml"];
  const asked = [...ignored, ".nestor/state/.keep", "index.ts"];
  expect((await execa("git", ["check-ignore", ...asked], { cwd: folder })).stdout.split("\n")).toEqual(ignored);
});

test.each([
  ["index.ts", "", /already has index\.ts/],
  ["Pulumi.yaml", "", /already has Pulumi\.yaml/],
  ["topologies", "", /is not a folder/],
  ["package.json", '{"type":"module"}', /CommonJS/],
  ["package.json", "{", /Cannot read/],
])("nothing is written beside %s holding '%s'", (file, text, message) => {
  fs.writeFileSync(at(file), text);
  expect(() => writeProject(folder)).toThrow(message);
  expect(fs.readdirSync(folder)).toEqual([file]);
});
