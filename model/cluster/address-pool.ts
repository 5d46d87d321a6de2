// Cilium hands the pool's addresses to Services of type LoadBalancer, and answers ARP for them.
import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../common/errors";
import { describeRef, refOf, type KubeObject } from "../phase/kube-object";
import type { Tuning } from "../topology/tuning";
import { fieldAt } from "../upstream/objects";
import type { ManagedFields } from "../engine/field-owners";

export const POOL_NAME = "nestor";
export const POOL_RESOURCES = ["ciliumloadbalancerippools.cilium.io", "ciliuml2announcementpolicies.cilium.io"];

/** The field manager of the pool and of the record of the settings. */
export const SETTINGS_MANAGER = "nestor";

/** Someone else may have chosen the same name. What nestor has applied lists it among its field managers. */
export function isOwnPool(live: KubeObject): boolean {
  const entries = (fieldAt(live, "metadata", "managedFields") ?? []) as ManagedFields[];
  return entries.some(({ manager }) => manager === SETTINGS_MANAGER);
}

export function refuseForeignPool({ addressPool }: Tuning, live: readonly KubeObject[]): void {
  const foreign = live.filter((object) => !isOwnPool(object)).map((object) => describeRef(refOf(object)));
  if (addressPool.length === 0 || foreign.length === 0) return;
  throw new Refusal(
    `network.load_balancer.pool would take over what nestor did not create: ${foreign.join(", ")}. ` +
      "Remove these or make them again under another name, or take that key out of the topology.",
  );
}

function blockOf(range: string): object {
  const [start, stop = start] = range.split("-");
  return range.includes("/") ? { cidr: range } : { start, stop };
}

export function poolObjects({ addressPool, poolInterface }: Tuning): KubeObject[] {
  if (addressPool.length === 0) return [];
  const metadata = { name: POOL_NAME };
  const interfaces = poolInterface ? [`^${poolInterface.replaceAll(".", "\\.")}$`] : [];
  return [
    {
      apiVersion: "cilium.io/v2",
      kind: "CiliumLoadBalancerIPPool",
      metadata,
      spec: { blocks: addressPool.map(blockOf), disabled: false },
    },
    {
      apiVersion: "cilium.io/v2alpha1",
      kind: "CiliumL2AnnouncementPolicy",
      metadata,
      spec: { loadBalancerIPs: true, interfaces },
    },
  ];
}

export function poolIsCurrent(tuning: Tuning, live: readonly KubeObject[]): boolean {
  const wanted = poolObjects(tuning);
  const isThere = ({ kind, spec }: KubeObject): boolean =>
    Object.entries(spec as object).every(([field, value]) =>
      isDeepStrictEqual(
        fieldAt(
          live.find((object) => object.kind === kind),
          "spec",
          field,
        ) ?? [],
        value,
      ),
    );
  return live.length === wanted.length && wanted.every(isThere);
}
