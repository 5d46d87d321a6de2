// LoadBalancer addresses, through Cilium. Each case starts from what the one before left.
import { deployWeb, soon } from "../support/day-two";
import { exits, succeeds } from "../support/project";
import { settingsBench } from "../support/settings";

jest.setTimeout(900_000);

const bench = settingsBench({ layers: ["storage-simple"] });
const file = (pool?: string) => ({ network: { cni: "cilium", mtu: 1400, load_balancer: pool && { pool: [pool] } } });
const addressOfService = async () =>
  (await bench.json("get", "service", "outside", "-o", "json")).status.loadBalancer.ingress?.[0].ip;
const answerAt = async (address: string) =>
  (
    await fetch(`http://${address}:8080/`, { signal: AbortSignal.timeout(2000), headers: { connection: "close" } })
  ).text();

async function expectServedAt(address: string) {
  await soon(async () => expect(await addressOfService()).toBe(address), 30);
  await soon(async () => expect(await answerAt(address)).toBe("ok\n"), 45);
}

afterAll(() => bench.tearDown().finally(bench.project.remove));

test("a Service of type LoadBalancer answers at an address of the pool", async () => {
  bench.declare(file());
  await succeeds(bench.nestor("next", "--yes"));
  await bench.apply(file(`${bench.address(200)}-${bench.address(203)}`));
  await deployWeb(bench, 1, { nodeName: "node1" });
  await bench.kubectl("expose", "deployment", "web", "--name=outside", "--type=LoadBalancer", "--port=8080");
  await expectServedAt(bench.address(200));
  expect((await bench.json("get", "configmap", "cilium-config", "-n", "kube-system", "-o", "json")).data.mtu).toBe(
    "1400",
  );
  expect(await bench.onNode("node1", "cat", "/sys/class/net/cilium_host/mtu")).toBe("1400");
});

test("a deleted policy is named, and the Service follows a changed pool", async () => {
  await bench.kubectl("delete", "ciliuml2announcementpolicy", "nestor");
  expect((await exits(3, bench.nestor("preview", "--detailed-exitcode"))).stdout).toContain("network.load_balancer");
  await bench.apply(file(`${bench.address(208)}/30`));
  await expectServedAt(bench.address(208));
});

test("without the pool, the address is withdrawn", async () => {
  await bench.apply(file());
  expect(await addressOfService()).toBeUndefined();
  await expect(answerAt(bench.address(208))).rejects.toThrow();
});
