// A phase that is held, kept at its versions or not yet taken over has no proxy, and passes the gate that it had.
import { endpointsOf } from "../../../model/contract";
import { hasProxyLogin } from "../../../model/contract/proxy";
import { bypassesGuard } from "../../../model/contract/verdicts";
import type { Verdict } from "../../../model/phase/checks";
import type { Endpoint } from "../../../model/phase/endpoint";
import type { LivePod, LiveService } from "../../../model/phase/live-objects";
import { phaseNamed } from "../../../model/phase/registry";
import { failWith, runUp } from "../../../model/verdicts/audit/host-facts";
import type { Stack } from "../../stack";
import { liveHolds, releaseCommand } from "../../stack/holds";
import type { Observer } from "../checks/observer";

function remedyFor(stack: Stack, { phase }: Endpoint): string {
  const hold = liveHolds(stack).find((one) => one.phase === phase);
  const release = hold ? `run ${releaseCommand(stack, hold)}, and then ` : "";
  const upgrade = phaseNamed(phase)?.upgrades
    ? `. If the plan keeps ${phase} at other versions, only \`nestor up -s ${stack.name} --upgrade ${phase}\` applies it`
    : "";
  return `${release}${runUp(stack.topology)}${upgrade}`;
}

/** One verdict for each endpoint that is open, though the file gives it a password or `exposition.allow_from`. */
export async function auditOpenEndpoints(observer: Observer): Promise<Verdict[]> {
  const { stack } = observer;
  const guarded = endpointsOf(stack.topology).filter(({ declared, guard }) => declared && guard);
  if (guarded.length === 0) return [];
  const reading = observer
    .cluster()
    .then((client) => Promise.all([client.list<LiveService>("service"), client.list<LivePod>("pod")]));
  // An API that can't be read is a finding already.
  const found = await observer.inTime(reading).catch(() => undefined);
  if (!found) return [];
  return guarded
    .filter((endpoint) => bypassesGuard(endpoint, ...found))
    .map((endpoint) => {
      const { id, phase } = endpoint;
      const lack = hasProxyLogin(endpoint) ? "asks for no password" : "ignores exposition.allow_from";
      const detail = `${id} ${lack}, since the phase ${phase} has not been applied with its proxy`;
      return { id: `open/${id}`, ...failWith(detail, remedyFor(stack, endpoint)) };
    });
}
