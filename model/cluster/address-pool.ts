// Cilium hands the pool's addresses to Services of type LoadBalancer, and answers ARP for them.
import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../phase/kube-object";
import type { Tuning } from "../topology/tuning";
import { fieldAt } from "../upstream/objects";

export const POOL_NAME = "nestor";
export const POOL_RESOURCES = ["ciliumloadbalancerippools.cilium.io", "ciliuml2announcementpolicies.cilium.io"];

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
