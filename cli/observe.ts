import { judge } from "../adapters/verdicts/checks";
import { discoverCluster, type Variant } from "../adapters/verdicts/discovery/cluster";
import type { DiscoveryTarget } from "../adapters/verdicts/discovery/target";
import { readRecord } from "../adapters/stack/identity-record";
import { projectRoot } from "../adapters/system/project";
import type { Stack } from "../adapters/stack";
import { builtInPhase, plansOf } from "../components/catalogue";
import type { Observation } from "../model/verdicts/discovery/observation";
import { layersOn } from "../model/topology/graph";
import { resolveTopology } from "../model/topology-file/resolve";
import type { Backend, Kind, Topology } from "../model/topology/types";
import { ensureTools } from "../adapters/toolchain";

function variant(backend: Backend, kind: Kind, known?: Topology): Variant {
  const nodes = ["a", "b", "c"].map((name, index) => ({
    name,
    roles: [index ? ("worker" as const) : ("control" as const)],
  }));
  const layers = layersOn(backend);
  const plain = resolveTopology({ target_kind: kind, nodes, layers, storage: { backend } }, "discovery", "");
  const topology = { ...plain, gitea: known?.gitea ?? plain.gitea };
  return { topology, plans: plansOf(topology) };
}

/** Between them, these two hold all that any plan can put on a cluster. */
export function everyPlan(known?: Topology): Variant[] {
  return [variant("local-path", "bench", known), variant("ceph", "prod", known)];
}

/** Whether the phase's gate holds on the stack's hosts, for the tags of its file. */
async function isHardened(stack: Stack): Promise<boolean | undefined> {
  const { topology } = stack;
  const plan = builtInPhase("hardening").plan({ ...topology, hardening: { ...topology.hardening, enabled: true } });
  if (!plan.gate.checks.length || Object.keys(readRecord(stack)?.hosts ?? {}).length === 0) return undefined;
  const statuses = (await judge(stack, plan.gate.checks)).map(({ status }) => status);
  return statuses.includes("skip") ? undefined : !statuses.includes("fail");
}

export async function observe({ kubectl, stack }: DiscoveryTarget): Promise<Observation> {
  await ensureTools(["kubectl"], { root: stack?.root ?? projectRoot(), progress: console.error });
  const [seen, hardened] = await Promise.all([
    discoverCluster(kubectl, everyPlan(stack?.topology)),
    stack && isHardened(stack),
  ]);
  return { ...seen, hardened };
}
