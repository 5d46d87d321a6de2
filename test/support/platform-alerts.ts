// What a mounted platform must do with `alerts`, whose keys come from `startReceivers`.
import { soon } from "./day-two";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Bench } from "./mounted";
import { HOOK_TOKEN, type Receivers } from "./receivers";

const PROMETHEUS = ["exec", "-n", "monitoring", "prometheus-kube-prometheus-stack-prometheus-0", "-c", "prometheus"];
/** The first two always fire. The last is about the clock of the machine that runs the test. */
const EXPECTED = ["Watchdog", "InfoInhibitor", "NodeClockNotSynchronising"];

/** For a platform on which nothing is under way. `node` is its first control node. */
export async function expectSilence(bench: Bench, receivers: Receivers, node: string) {
  const beats = receivers.beats.length;
  const said = await bench.onNode(node, "nestor-watch");
  expect([said.split("\n").filter((line) => /^(fail|skip)/.test(line)), receivers.posts]).toEqual([[], []]);
  expect(await receivers.mails()).toEqual([]);
  expect(receivers.beats.length).toBeGreaterThan(beats);
  const { alerts } = JSON.parse(
    await bench.kubectl(...PROMETHEUS, "--", "wget", "-qO-", "localhost:9090/api/v1/alerts"),
  ).data;
  const firing = alerts.filter(({ state, labels }: any) => state === "firing" && labels.severity !== "info");
  expect(firing.map(({ labels }: any) => labels.alertname).filter((name: string) => !EXPECTED.includes(name))).toEqual(
    [],
  );
  expect(JSON.stringify(alerts)).not.toContain("NodeTextFileCollectorScrapeError");
}

/** Through the network policies, with the site's CA and the relay's login. */
export async function expectAlertmanagerToTell(bench: Bench, receivers: Receivers) {
  const client = await clusterOf(bench.project.stack(bench.name));
  const spec = { groups: [{ name: "told", interval: "5s", rules: [{ alert: "FanIsLoud", expr: "vector(1)" }] }] };
  const metadata = { namespace: "monitoring", name: "told" };
  await client.apply({ apiVersion: "monitoring.coreos.com/v1", kind: "PrometheusRule", metadata, spec } as any);
  await soon(async () => {
    expect((await receivers.mails()).map(({ Subject }) => Subject)).toContainEqual(
      expect.stringContaining("FanIsLoud"),
    );
    expect(receivers.posts).toContainEqual(expect.objectContaining({ groupLabels: { alertname: "FanIsLoud" } }));
  }, 240);
  await client.delete({ resource: "prometheusrule.monitoring.coreos.com", ...metadata });
  expect(bench.project.read(`.nestor/state/.pulumi/stacks/nestor/${bench.name}.json`)).not.toContain(HOOK_TOKEN);
}
