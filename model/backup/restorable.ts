// When a backup may be restored.
import { cniAmong, fixedSettings } from "../cluster/fixed-settings";
import { Refusal } from "../common/errors";
import { markerOf, type IdentityRecord } from "../hosts/identity";
import type { HostFacts } from "../hosts/preflight";
import type { Topology } from "../topology/types";
import { minorNumber, OLDEST_MOUNTED_MINOR } from "../topology/versions";
import type { Manifest } from "./catalogue";

function refusal(problems: readonly string[], remedy: string): Refusal {
  return new Refusal(`the backup can't be restored:${problems.map((it) => `\n  ${it}`).join("")}\n${remedy}`);
}

/** Why the backup can't be restored onto this topology, one line each. */
export function restoreObstacles(topology: Topology, manifest: Manifest, record: IdentityRecord): string[] {
  const { version, podCidr, serviceCidr, clusterDomain, endpoint, daemonSets = [] } = manifest;
  const networking = { podSubnet: podCidr, serviceSubnet: serviceCidr, dnsDomain: clusterDomain };
  const configuration = { kubernetesVersion: version, controlPlaneEndpoint: endpoint, networking };
  const fixed = [
    ["the stack's name", record.stack, topology.stack],
    ["machines.driver", record.driver, topology.driver],
    ["kubernetes.version", version, topology.kubernetesVersion],
    ...fixedSettings(topology, { configuration, cni: cniAmong(daemonSets) }),
  ];
  const homeless = manifest.volumes.filter(
    ({ node, onHost }) => onHost && !topology.nodes.some(({ name }) => name === node),
  );
  const tooOld = `it is of Kubernetes ${version}, and nestor creates clusters of 1.${OLDEST_MOUNTED_MINOR} or later`;
  return [
    ...fixed.flatMap(([key, was, is]) => (was && was !== is ? `${key} is ${is}, and the backup needs ${was}` : [])),
    ...homeless.map(({ node, claim }) => `the volume of ${claim} belongs on ${node}, which the topology lacks`),
    ...(minorNumber(version) < OLDEST_MOUNTED_MINOR ? [tooOld] : []),
  ];
}

export function refuseUnfitTopology(topology: Topology, manifest: Manifest, record: IdentityRecord): void {
  const problems = restoreObstacles(topology, manifest, record);
  if (problems.length > 0) throw refusal(problems, "Fix the topology, or choose another backup. Nothing was changed.");
}

/** One that can't be seen may be running the cluster. */
export function refuseSilentHosts(silent: readonly { readonly node: string; readonly reason: string }[]): void {
  if (silent.length === 0) return;
  const problems = silent.map(({ node, reason }) => `${node} does not answer: ${reason}`);
  throw refusal(problems, "Nothing was changed. A restore must see that every machine is blank.");
}

/** `begun` are the nodes that this same restore found blank, and bound, before it was cut short. */
export function refuseHostsInUse(
  record: IdentityRecord,
  hosts: readonly Pick<HostFacts, "node" | "marker" | "runsKubernetes">[],
  begun: readonly string[],
): void {
  const problems = hosts.flatMap(({ node, marker, runsKubernetes }) => {
    if (marker && marker !== markerOf(record)) return `${node} belongs to another stack: found "${marker}"`;
    return runsKubernetes && !(begun.includes(node) && marker) ? `${node} is a member of a cluster that is alive` : [];
  });
  if (problems.length === 0) return;
  throw refusal(
    problems,
    "Nothing was changed. A restore needs wiped or new machines. `nestor etcd restore` takes a live cluster back.",
  );
}
