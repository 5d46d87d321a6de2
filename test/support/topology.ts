import { stringify } from "yaml";
import { parseTopology } from "../../model/topology-file/parse";
import type { TopologyError } from "../../model/topology-file/problem";
import type { Topology } from "../../model/topology/types";

type File = Record<string, unknown> & Partial<Record<"catalog" | "machines" | "storage", Record<string, unknown>>>;

/**
 * The text of a topology file. Unless `file` says otherwise it is a Lima bench of one node, or of three on Ceph.
 * Keys are the file's own: `{ machines: { driver: "sandbox" }, layers: ["registry"] }`.
 */
export function topologyText(file: File = {}): string {
  const saysKind = file.catalog?.terrain || file.machines?.driver === "existing";
  const names = file.storage?.backend === "ceph" ? ["node1", "node2", "node3"] : ["node1"];
  const nodes = names.map((name, index) => ({ name, roles: index === 0 ? ["control", "worker"] : ["worker"] }));
  return stringify({ ...(saysKind ? {} : { target_kind: "bench" }), nodes, ...file });
}

export function topologyOf(file: File = {}, stack = "test"): Topology {
  return parseTopology(topologyText(file), { stack, file: `${stack}.yaml`, home: "/home/test" }).topology;
}

export function problemsThrownBy(parse: () => unknown) {
  try {
    parse();
    return [];
  } catch (error) {
    return (error as TopologyError).problems;
  }
}
