import { Refusal } from "../common/errors";
import type { EtcdMember } from "./state";
import type { LiveBudget, LiveVolume, Requirement } from "../phase/live-objects";

export type Volume = LiveVolume;
export type Budget = LiveBudget;

export interface CephLayout {
  readonly osdHosts: readonly string[];
  readonly health?: string;
}

/** On a node that nestor has cordoned, and is to uncordon. */
export const DRAINED_ANNOTATION = "nestor/drained";
/** The pools keep three copies or chunks, each on its own host. */
const CEPH_FAILURE_DOMAINS = 3;
const HOST_KEYS = ["kubernetes.io/hostname", "metadata.name"];

export function refuseQuorumLoss(node: string, leaving: EtcdMember, members: readonly EtcdMember[]): void {
  if (leaving.learner) return;
  const left = members.filter(({ id, learner }) => id !== leaving.id && !learner);
  if (left.length === 0) throw new Refusal(`${node} is the cluster's only etcd member. Add other control nodes first.`);
  const down = left.filter(({ healthy }) => !healthy);
  if (left.length - down.length > left.length / 2) return;
  throw new Refusal(
    `without ${node}, etcd would lose its quorum: ${down.length} of the ${left.length} other members are down ` +
      `(${down.map(({ name, address }) => name || address).join(", ")}). Bring them back, or take them out first.`,
  );
}

/** In the place of its claim's uid, on a volume that a restore is about to replace. */
export const HELD_BY_RESTORE = "lost";

function hostsOf({ spec }: Volume): string[] {
  return (spec.nodeAffinity?.required?.nodeSelectorTerms ?? [])
    .flatMap((term) => [...(term.matchExpressions ?? []), ...(term.matchFields ?? [])])
    .flatMap(({ key, operator, values = [] }) => (HOST_KEYS.includes(key) && operator === "In" ? values : []));
}

function holdsData({ spec, status }: Volume): boolean {
  if (spec.claimRef?.uid === HELD_BY_RESTORE) return false;
  return status?.phase === "Bound" || (status?.phase === "Released" && spec.persistentVolumeReclaimPolicy === "Retain");
}

export function volumesOnlyOn(nodes: readonly string[], volumes: readonly Volume[]): Volume[] {
  const isOnlyThere = (hosts: string[]): boolean => hosts.length > 0 && hosts.every((host) => nodes.includes(host));
  return volumes.filter((volume) => holdsData(volume) && isOnlyThere(hostsOf(volume)));
}

export function refuseDataLoss(leaving: readonly string[], volumes: readonly Volume[], ceph: CephLayout): void {
  const stranded = volumesOnlyOn(leaving, volumes).map((volume) => {
    const hosts = hostsOf(volume);
    const { claimRef } = volume.spec;
    return `\n  ${hosts.join(", ")}: volume ${volume.metadata.name}, of the claim ${claimRef?.namespace}/${claimRef?.name}`;
  });
  if (stranded.length > 0) {
    throw new Refusal(
      `the only copy of this data would leave with its node:${stranded.join("")}\n` +
        "Move the data and delete the claim and its volume, or keep the node.",
    );
  }
  const lost = ceph.osdHosts.filter((host) => leaving.includes(host));
  if (lost.length === 0) return;
  const finding = `${lost.join(", ")}: holds Ceph OSDs,`;
  if (lost.length > 1)
    throw new Refusal(`${finding} which may be all the copies of some data. Take out one at a time.`);
  if (ceph.osdHosts.length <= CEPH_FAILURE_DOMAINS) {
    throw new Refusal(`${finding} and Ceph needs ${CEPH_FAILURE_DOMAINS} other hosts for its copies. Add one first.`);
  }
  if (ceph.health !== "HEALTH_OK") {
    throw new Refusal(
      `${finding} and Ceph is ${ceph.health ?? "of unknown health"}, so they may hold a last copy. ` +
        "Wait for HEALTH_OK; if the node is dead, purge its OSDs first.",
    );
  }
}

/** All its pods are healthy and it still allows nothing, so waiting would not help. */
export function neverYields({ status }: Budget): boolean {
  if (!status || status.expectedPods === 0) return false;
  return status.disruptionsAllowed === 0 && status.currentHealthy >= status.expectedPods;
}

/** As kubectl takes it. */
export function selectorOf({ spec: { selector } = {} }: { readonly spec?: Pick<Budget["spec"], "selector"> }): string {
  const expression = ({ key, operator, values = [] }: Requirement): string => {
    if (operator === "Exists") return key;
    return operator === "DoesNotExist" ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join(",")})`;
  };
  const labels = Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => `${key}=${value}`);
  return [...labels, ...(selector?.matchExpressions ?? []).map(expression)].join(",");
}
