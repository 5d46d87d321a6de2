import { clusterOf } from "../../adapters/kube/credentials";
import { clusterIsProved, proveIdentity } from "../../adapters/kube/guard";
import { usersClaims } from "../../adapters/kube/perimeter";
import type { Stack } from "../../adapters/stack";
import { plansOf } from "../../components/catalogue";

/** The users' own claims that would go with these phases. None can be listed where the cluster does not answer. */
export async function claimsLostWith(stack: Stack, phases: readonly string[]): Promise<string[]> {
  const plans = [...plansOf(stack.topology)].filter(([phase]) => phases.includes(phase));
  const owners = plans.filter(([, { perimeter }]) => perimeter.storageClasses?.length);
  const doomed = plans.flatMap(([, { perimeter }]) => perimeter.namespaces ?? []);
  if (owners.length === 0 || !clusterIsProved(await proveIdentity(stack))) return [];
  const kubectl = await clusterOf(stack);
  return (
    await Promise.all(owners.map(([phase, { perimeter }]) => usersClaims(kubectl, phase, perimeter, doomed)))
  ).flat();
}
