import { combine, fail, ok, type Finding } from "../../../model/verdicts/health/live";
import type { ObjectRef } from "../../../model/phase/kube-object";
import { SOURCES_HASH_PATH } from "../../../model/cluster/package-sources";
import { settingsOf } from "../../ansible/variables";
import { foreignNetworkOf } from "../../cluster/observe";
import { packageSourcesOf } from "../../ansible/package-sources";
import type { Observer } from "./observer";
import { skipIfUnreachable } from "./on-hosts";
import { observeWorkload, type Explained } from "./workloads";

export async function observePodNetwork(observer: Observer, workloads: readonly ObjectRef[]): Promise<Explained> {
  const client = await observer.cluster();
  const foreign = await foreignNetworkOf(observer.stack, client);
  if (foreign) return ok(`the pod network is left to its owner, since ${foreign}`);
  const findings = await Promise.all(workloads.map((object) => observeWorkload(client, { kind: "rollout", object })));
  const obstacle = findings.find((finding) => finding.obstacle)?.obstacle;
  return { ...combine(findings, `${workloads.map(({ name }) => name).join(" and ")} rolled out`), obstacle };
}

export async function observePackageSources(observer: Observer): Promise<Finding> {
  const { stack } = observer;
  const { hash } = await packageSourcesOf(stack, await settingsOf(stack));
  const look = async (node: string): Promise<Finding> => {
    const { stdout } = await observer.onNode(node, ["cat", SOURCES_HASH_PATH], { sudo: true });
    return stdout.trim() === hash ? ok(node) : fail(`${node} does not have the current sources of packages and images`);
  };
  const findings = stack.topology.nodes.map(({ name }) => look(name).catch(skipIfUnreachable));
  return combine(await Promise.all(findings), "every node has the current sources of packages and images");
}
