import { combine, fail, ok, type Finding } from "../../../model/verdicts/health/live";
import { classifyObject, classifyRollout, type Workload } from "../../../model/verdicts/health/objects";
import type { ObjectRef } from "../../../model/phase/kube-object";
import { SUPPLY_STAMP_PATH } from "../../../model/cluster/supply";
import { settingsOf } from "../../ansible/variables";
import { readRecord } from "../../stack/identity-record";
import { supplyOf } from "../../ansible/site-supply";
import type { Observer } from "./observer";
import { isAdoptedMember, skipIfUnreachable } from "./on-hosts";

export async function observePodNetwork(observer: Observer, workloads: readonly ObjectRef[]): Promise<Finding> {
  if (readRecord(observer.stack)?.adopted) return ok("the cluster is adopted, and came with its pod network");
  const client = await observer.cluster();
  const findings = workloads.map(async (object) =>
    classifyObject(object, await client.get<Workload>(object), classifyRollout),
  );
  return combine(await Promise.all(findings), `${workloads.map(({ name }) => name).join(" and ")} rolled out`);
}

export async function observeSupply(observer: Observer): Promise<Finding> {
  const { stack } = observer;
  const { stamp } = await supplyOf(stack, await settingsOf(stack));
  const look = async (node: string): Promise<Finding> => {
    if (await isAdoptedMember(observer, node)) return ok(node);
    const { stdout } = await observer.onNode(node, ["cat", SUPPLY_STAMP_PATH], { sudo: true });
    return stdout.trim() === stamp
      ? ok(node)
      : fail(`${node} does not have the current sources of packages and images`);
  };
  const findings = stack.topology.nodes.map(({ name }) => look(name).catch(skipIfUnreachable));
  return combine(await Promise.all(findings), "every node has the current sources of packages and images");
}
