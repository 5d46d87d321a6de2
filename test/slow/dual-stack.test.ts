// IPv6 beside IPv4, through Cilium.
import { deployWeb, soon } from "../support/day-two";
import { exits, succeeds } from "../support/project";
import { settingsBench } from "../support/settings";

jest.setTimeout(900_000);

const bench = settingsBench({ layers: ["storage-simple"] });
const network = { cni: "cilium", pod_cidr_v6: "fd00:10:244::/56", service_cidr_v6: "fd00:10:96::/112" };

afterAll(() => bench.tearDown().finally(bench.project.remove));

test("a pod reaches one on another node over IPv6, directly and through a Service", async () => {
  await bench.apply({ network });
  await deployWeb(bench, 1, { nodeName: "node1" });
  await bench.kubectl(
    "patch",
    "service",
    "web",
    "-p",
    JSON.stringify({ spec: { ipFamilyPolicy: "RequireDualStack" } }),
  );
  const [{ spec, status }] = (await bench.json("get", "pods", "-l", "app=web", "-o", "json")).items;
  const overrides = JSON.stringify({ spec: { nodeName: "cp1" } });
  await bench.kubectl(
    "run",
    "client",
    `--image=${spec.containers[0].image}`,
    `--overrides=${overrides}`,
    "--",
    "sleep",
    "600",
  );
  const addresses = [status.podIPs[1].ip, (await bench.json("get", "service", "web", "-o", "json")).spec.clusterIPs[1]];
  expect(addresses).toEqual([expect.stringMatching(/^fd00:10:244:/), expect.stringMatching(/^fd00:10:96:/)]);
  for (const address of addresses) {
    const ask = () => bench.kubectl("exec", "client", "--", "timeout", "3", "wget", "-qO-", `http://[${address}]:8080`);
    await soon(async () => expect(await ask()).toBe("ok"), 30);
  }
});

test("discover finds both families, and preview refuses to drop one", async () => {
  const { topology } = JSON.parse((await succeeds(bench.nestor("discover", "--json"))).stdout);
  expect(topology.network).toMatchObject({ ...network, pod_cidr: "10.244.0.0/16" });
  bench.declare({ network: { cni: "cilium" } });
  expect((await exits(2, bench.nestor("preview"))).stderr).toContain("network.pod_cidr_v6 can't change");
});
