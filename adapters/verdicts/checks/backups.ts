import { allHolders, copyHolders } from "../../../model/backup/node-copies";
import { copiesProbe, scheduleProbe } from "../../../model/backup/schedule";
import { namesOf } from "../../../model/cluster/hosts";
import { combine, fail, ok, type Finding } from "../../../model/verdicts/health/live";
import { boundAmong } from "../../backup/node-copies";
import { scheduleHash, schedulePlanOf } from "../../backup/schedule";
import type { Observer } from "./observer";
import { skipIfUnreachable } from "./on-hosts";

async function probeEach(
  observer: Observer,
  nodes: readonly string[],
  probeOf: (node: string) => string[],
  whenAllHold: string,
): Promise<Finding> {
  const bound = boundAmong(observer.stack, nodes);
  if (bound.length === 0) return ok("the stack is bound to no host");
  const look = async (node: string): Promise<Finding> => {
    const { stdout } = await observer.onNode(node, probeOf(node), { sudo: true });
    return stdout.trim() ? fail(stdout.trim().replaceAll("\n", "; ")) : ok(node);
  };
  return combine(await Promise.all(bound.map((node) => look(node).catch(skipIfUnreachable))), whenAllHold);
}

export function observeSchedule(observer: Observer): Promise<Finding> {
  const { stack } = observer;
  const plan = schedulePlanOf(stack);
  const hash = scheduleHash(stack, plan);
  const probeOf = (node: string): string[] => scheduleProbe(node, plan, hash);
  return probeEach(observer, namesOf(stack.topology.nodes), probeOf, "the nodes have the schedule, and its timers run");
}

export function observeCopies(observer: Observer): Promise<Finding> {
  const { topology } = observer.stack;
  const [all, bySource] = [allHolders(topology), Object.entries(copyHolders(topology))];
  const sourcesOf = (node: string): string[] => bySource.flatMap(([source, own]) => (own.includes(node) ? source : []));
  const probeOf = (node: string): string[] => copiesProbe(node, sourcesOf(node));
  return probeEach(observer, all, probeOf, `etcd and the state have a recent copy on ${all.join(", ")}`);
}
