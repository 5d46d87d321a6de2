// When a backup may be restored.
import { Refusal } from "../common/errors";
import { markerOf, type IdentityRecord } from "../hosts/identity";
import type { HostFacts } from "../hosts/preflight";
import type { Topology } from "../topology/types";
import type { Manifest } from "./catalogue";

function refusal(problems: readonly string[], remedy: string): Refusal {
  return new Refusal(`the backup can't be restored:${problems.map((it) => `\n  ${it}`).join("")}\n${remedy}`);
}

export function refuseUnfitTopology(topology: Topology, manifest: Manifest, record: IdentityRecord): void {
  const fixed = [
    ["the stack's name", record.stack, topology.stack],
    ["machines.driver", record.driver, topology.driver],
    ["kubernetes.version", manifest.version, topology.kubernetesVersion],
    ["network.pod_cidr", manifest.podCidr, topology.network.podCidr],
    ["network.service_cidr", manifest.serviceCidr, topology.network.serviceCidr],
  ];
  const homeless = manifest.volumes.filter(
    ({ node, onHost }) => onHost && !topology.nodes.some(({ name }) => name === node),
  );
  const problems = [
    ...fixed.flatMap(([key, was, is]) => (was && was !== is ? `${key} is ${is}, and the backup needs ${was}` : [])),
    ...homeless.map(({ node, claim }) => `the volume of ${claim} belongs on ${node}, which the topology lacks`),
  ];
  if (problems.length > 0) throw refusal(problems, "Mend the topology. Nothing was changed.");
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
