// Reads all that `status` and `audit` put their findings down to. It judges nothing.
import { messageOf } from "../../../model/common/errors";
import type { Check } from "../../../model/phase/checks";
import type { LiveNode, LivePod } from "../../../model/phase/live-objects";
import { checkId } from "../../../model/verdicts/health/check-names";
import { stoppedUnits } from "../../../model/verdicts/health/nodes";
import type { CheckReading, NodeReading, Readings } from "../../../model/verdicts/health/problems";
import { driverOf } from "../../machines/driver";
import { liveHolds } from "../../stack/holds";
import { examine } from "../checks";
import type { Observer } from "../checks/observer";

const UNITS = ["containerd", "kubelet"];

async function readHost(observer: Observer, name: string): Promise<NodeReading> {
  const show = ["systemctl", "show", "--property=Id,LoadState,ActiveState", ...UNITS];
  return observer.inTime(observer.onNode(name, show, { sudo: true })).then(
    // One that systemd keeps restarting has a fault that starting it does not fix.
    ({ stdout }) => ({
      name,
      stoppedUnits: stoppedUnits(stdout.replaceAll("=activating", "=active").replaceAll(".service", "")),
    }),
    (error: unknown) => ({ name, silence: messageOf(error) }),
  );
}

async function readGate(observer: Observer, phase: string, checks: readonly Check[]): Promise<CheckReading[]> {
  const distinct = [...new Map(checks.map((check) => [checkId(check), check])).values()];
  const verdicts = await examine(observer, distinct);
  return distinct.map(({ kind }, at) => ({ ...verdicts[at]!, kind, phase }));
}

export async function takeReadings(
  observer: Observer,
  gates: ReadonlyMap<string, readonly Check[]>,
): Promise<Readings> {
  const { stack } = observer;
  const objects = observer
    .cluster()
    .then((client) => Promise.all([client.list<LiveNode>("node"), client.list<LivePod>("pod")]));
  const [cluster, machines, hosts, checks] = await Promise.all([
    observer.inTime(objects).catch((error: unknown) => messageOf(error)),
    driverOf(stack)
      .then(({ provisioner }) => provisioner?.list(stack))
      .catch(() => undefined),
    Promise.all(stack.topology.nodes.map(({ name }) => readHost(observer, name))),
    Promise.all([...gates].map(([phase, gate]) => readGate(observer, phase, gate))),
  ]);
  const [live = [], pods = []] = typeof cluster === "string" ? [] : cluster;
  return {
    stack: stack.name,
    now: Date.now(),
    api: typeof cluster === "string" ? { detail: cluster, isDown: false } : undefined,
    nodes: hosts.map((host) => ({
      ...host,
      power: machines && (machines.find(({ node }) => node === host.name)?.status ?? "missing"),
      live: live.find(({ metadata }) => metadata.name === host.name),
    })),
    pods,
    checks: checks.flat(),
    held: liveHolds(stack).map(({ phase }) => phase),
  };
}
