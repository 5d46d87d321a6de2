// From the oldest minor that nestor mounts to the one that upgrade.test.ts starts from, with a site's settings on.
import { resolveVersion } from "../../model/topology/versions";
import { versionsOf } from "../support/day-two";
import { settingsBench } from "../support/settings";

jest.setTimeout(900_000);

const nodes = ["cp1", "node1", "node2"].map((name) => ({ name, roles: [name === "cp1" ? "control" : "worker"] }));
const bench = settingsBench({ nodes });
const api_server = { args: { "token-auth-file": "tokens.csv" }, extra_sans: ["api.example.org"] };

afterAll(() => bench.tearDown().finally(bench.project.remove));

test.each(["1.31", "1.32", "1.33"])("%s runs, and has the settings", async (version) => {
  bench.project.write("tokens.csv", "a-token,ada,1\n");
  await bench.apply({ kubernetes: { version, parallel_upgrades: 2, api_server, kubelet: { maxPods: 200 } } });
  expect(await versionsOf(bench)).toEqual([resolveVersion(version, "bundle")]);
  expect([await bench.whoIs("a-token"), (await bench.kubeletOf("node2")).maxPods]).toEqual(["ada", 200]);
  expect(await bench.servedNames()).toContain("api.example.org");
});

test("the two workers went together, and no setting had to be applied again", () => {
  const log = bench.project.read(".nestor/stacks/lab/logs/bootstrap.log");
  expect(log).toContain("upgrade-workers node1, node2");
  expect(log).not.toContain("Apply a setting");
});
