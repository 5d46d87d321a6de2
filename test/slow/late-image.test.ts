// One real node, and an image that is pushed after the run that needed it. The tests run in order.
import fs from "node:fs";
import path from "node:path";
import { clusterOf } from "../../adapters/kube/credentials";
import { withForwardedPort } from "../../adapters/kube/port-forwards";
import { unpackedDebian } from "../../offline/assembled/debian";
import { sandboxText, soon } from "../support/day-two";
import { benchOf } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";
import { pushImage } from "../support/push-image";

jest.setTimeout(400_000);

const REGISTRY = "registry.registry.svc.cluster.local:80";
const addons = [{ name: "web", needs: ["registry"], manifests: ["addons/web.yaml"] }];
const project = createProject({ topologies: { lab: sandboxText(["cp1"], { layers: ["registry"], addons }) } });
const bench = benchOf(project, "lab");

afterAll(() => bench.tearDown().finally(project.remove));

test("once it is pushed, the next run mounts it, under the name that access gives", async () => {
  const labels = { app: "web" };
  const containers = [{ name: "main", image: `${REGISTRY}/web:1`, command: ["/busybox", "httpd", "-f"] }];
  const template = { metadata: { labels }, spec: { containers, terminationGracePeriodSeconds: 1 } };
  const spec = { selector: { matchLabels: labels }, template };
  project.write(
    "topologies/addons/web.yaml",
    JSON.stringify({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec }),
  );
  expect((await exits(1, bench.nestor("up", "--yes"))).stderr).toContain("waiting will not help");

  await succeeds(bench.nestor("access", "--write-env", "app.env"));
  expect(project.read("app.env")).toContain(`REGISTRY=${REGISTRY}\n`);
  const busybox = fs.readFileSync(path.join(await unpackedDebian(() => undefined), "usr/bin/busybox"));
  const target = { namespace: "registry", target: "service/registry", port: 80 };
  await withForwardedPort(await clusterOf(project.stack("lab")), target, (port) =>
    pushImage(`http://127.0.0.1:${port}`, "web", "1", { busybox }),
  );
  await succeeds(bench.nestor("up", "--yes"));
});

test("the only node reboots with no drain, and one that was cordoned stays so", async () => {
  await bench.kubectl("cordon", "cp1");
  const { all } = await succeeds(bench.nestor("node", "reboot", "cp1", "--yes"));
  expect(all).not.toContain("draining");
  expect(all).toContain("cp1 has rebooted, and is cordoned as it was before");
  await soon(async () => {
    const { problems } = JSON.parse((await exits(1, bench.nestor("status", "--json"))).stdout);
    expect(problems.filter(({ status }) => status !== "warn")).toMatchObject([{ id: "node/cp1/cordon" }]);
  }, 60);
});
