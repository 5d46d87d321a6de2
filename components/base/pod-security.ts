// A namespace gets `baseline` only if all that runs in it can go on. A new add-on that needs more is refused.
import * as pulumi from "@pulumi/pulumi";
import { tell } from "../../adapters/engine/run-folder";
import { clusterOf } from "../../adapters/kube/credentials";
import { describeBeyondBaseline, describePodMakers, liveWorkloads } from "../../adapters/kube/pod-security";
import type { Stack } from "../../adapters/stack";
import { beyondBaseline, ENFORCE, EXEMPT_NAMESPACE } from "../../model/cluster/pod-security";
import { withField } from "../../model/cluster/take-over";
import { Refusal } from "../../model/common/errors";
import { isStoredObject, storedKey } from "../../model/engine/owners";
import type { StateResource } from "../../model/engine/state";
import { keyOf, refOf, type KubeObject } from "../../model/phase/kube-object";
import { ownObjects, withObjects } from "../../model/phase/plan-contents";
import type { ResolvedPhase } from "./resolve";

const levelOf = (namespace: KubeObject | undefined): string | undefined => namespace?.metadata.labels?.[ENFORCE];

interface Site {
  readonly stack: Stack;
  readonly stored: ReadonlyMap<string, KubeObject>;
  readonly declared: readonly KubeObject[];
  readonly clusterAnswers: boolean;
}

/** The level that a namespace is mounted with, where its phase declares `baseline`. None leaves it to its owner. */
async function levelFor(
  { stack, stored, declared, clusterAnswers }: Site,
  phase: string,
  namespace: KubeObject,
): Promise<string | undefined> {
  const { name } = namespace.metadata;
  const addon = stack.topology.addons.find((one) => one.name === phase);
  const before = stored.get(keyOf(refOf(namespace)));
  const ours = declared.filter(({ metadata }) => metadata.namespace === name);
  const refused = addon ? describeBeyondBaseline(ours) : [];
  const client = clusterAnswers && levelOf(before) !== "baseline" ? await clusterOf(stack) : undefined;
  const live = client ? await client.get(refOf(namespace)) : before;
  const isOpen = live !== undefined && (levelOf(live) ?? "privileged") === "privileged";
  const remedy = `Set \`pod_security: privileged\` on the add-on ${phase}`;
  if (refused.length > 0 && (!isOpen || addon?.podSecurity)) {
    throw new Refusal(
      `the namespace ${name} has Pod Security baseline, which refuses the pods of ${refused.join(", ")}. ` +
        `${remedy}, if you trust them with the nodes.`,
    );
  }
  const isStricterByHand = levelOf(live) === "restricted" && levelOf(before) !== "restricted";
  if (!isOpen) return addon?.podSecurity ?? (isStricterByHand ? undefined : "baseline");
  // What cannot be read may need it.
  if (!client) return addon?.podSecurity ?? (addon ? "privileged" : "baseline");
  const isOurs = (key: string): boolean => stored.has(key) || ours.some((object) => keyOf(refOf(object)) === key);
  const running = await liveWorkloads(client, name);
  const others = describeBeyondBaseline(running.filter((object) => !isOurs(keyOf(refOf(object)))));
  const unknown = addon && !addon.podSecurity ? await describePodMakers(client, name, running) : [];
  const stopped = [...refused, ...others, ...unknown].join(", ");
  if (!stopped) return "baseline";
  const message = addon?.podSecurity
    ? `in the namespace ${name}, baseline refuses the next pods of ${stopped}`
    : `the namespace ${name} stays privileged, as baseline could stop ${stopped}${addon ? `. ${remedy} to say so, or baseline to close it` : ""}`;
  if (!tell({ kind: "effect", phase, message })) void pulumi.log.warn(`${phase}: ${message}`);
  return addon?.podSecurity ?? "privileged";
}

/** For an add-on's workload that needs more than `baseline`, in any namespace. One that already runs so stays. */
async function refuseMisplaced(
  { stack, stored, declared, clusterAnswers }: Site,
  phase: string,
  workload: KubeObject,
): Promise<void> {
  const { namespace: name = "default" } = workload.metadata;
  const ref = { resource: "namespace", name };
  const ofPlan = declared.find((object) => keyOf(refOf(object)) === keyOf(ref));
  if (name === EXEMPT_NAMESPACE || levelOf(ofPlan) === "privileged" || (!clusterAnswers && stored.size > 0)) return;
  const client = clusterAnswers ? await clusterOf(stack) : undefined;
  const [namespace, live] = await Promise.all([client?.get(ref), client?.get(refOf(workload))]);
  if (levelOf(namespace) === "privileged" || (live && beyondBaseline(live).length > 0)) return;
  const level = levelOf(ofPlan ?? namespace) ?? "baseline";
  throw new Refusal(
    `the namespace ${name} has Pod Security ${level}, which refuses the pods of ${describeBeyondBaseline([workload])[0]}. ` +
      `Give the add-on ${phase} a namespace of its own, with \`pod_security: privileged\`.`,
  );
}

export async function withPodSecurity(
  stack: Stack,
  resources: readonly StateResource[],
  phases: readonly ResolvedPhase[],
  clusterAnswers: boolean,
): Promise<ResolvedPhase[]> {
  const site = {
    stack,
    clusterAnswers,
    stored: new Map(resources.filter(isStoredObject).map((it) => [storedKey(it), it.inputs as KubeObject])),
    declared: phases.flatMap(({ plan }) => [
      ...ownObjects(plan),
      ...(plan.releases ?? []).flatMap(({ privilegedHooks = [] }) => privilegedHooks),
    ]),
  };
  const fitted = phases.map(async (phase) => {
    const namespaces = ownObjects(phase.plan).filter((it) => it.kind === "Namespace" && levelOf(it) === "baseline");
    const levels = await Promise.all(namespaces.map((namespace) => levelFor(site, phase.name, namespace)));
    const plan = withObjects(phase.plan, (object) => {
      const at = namespaces.indexOf(object);
      return at < 0 ? object : (withField(object, ["metadata", "labels", ENFORCE], levels[at]) as KubeObject);
    });
    return levels.every((level) => level === "baseline") ? phase : { ...phase, plan };
  });
  const secured = await Promise.all(fitted);
  const addons = secured.filter(({ name }) => stack.topology.addons.some((addon) => addon.name === name));
  const asMounted = { ...site, declared: secured.flatMap(({ plan }) => ownObjects(plan)) };
  for (const { name, plan } of addons) {
    for (const workload of ownObjects(plan).filter((object) => beyondBaseline(object).length > 0))
      await refuseMisplaced(asMounted, name, workload);
  }
  return secured;
}
