// The only control node loses power while it tries a flag that breaks its API server.
import { soon } from "../support/day-two";
import { exits, succeeds } from "../support/project";
import { settingsBench } from "../support/settings";

jest.setTimeout(420_000);

const bench = settingsBench({ nodes: [{ name: "cp1", roles: ["control", "worker"] }] });
const MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml";

afterAll(() => bench.tearDown().finally(bench.project.remove));

test("the next up puts the former flags back, with no API to ask", async () => {
  await succeeds(bench.nestor("up", "--yes"));
  const manifest = await bench.onNode("cp1", "cat", MANIFEST);
  bench.declare({ kubernetes: { api_server: { args: { "enable-admission-plugins": "NoSuchPlugin" } } } });
  const cutShort = exits(1, bench.nestor("up", "--yes"));
  await soon(() => bench.onNode("cp1", "grep", "NoSuchPlugin", MANIFEST));
  await bench.stopMachine("cp1");
  await cutShort;

  await bench.apply();
  expect(bench.project.read(".nestor/stacks/lab/logs/bootstrap.log")).toContain("left half applied on cp1");
  expect(await bench.onNode("cp1", "cat", MANIFEST)).toBe(manifest);
  expect(await bench.readyNodes()).toEqual(["cp1"]);
});
