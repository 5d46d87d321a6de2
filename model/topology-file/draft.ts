import type { NodeEntry, TopologyFile } from "./schema";
import type { Backend, DriverName } from "../topology/types";

/** What `stack new` asks. */
export interface Choices {
  readonly driver: DriverName;
  readonly controlPlanes: number;
  readonly workers: number;
  readonly backend: Backend;
  readonly layers: readonly string[];
  readonly disposable: boolean;
  readonly balancer?: "keepalived" | "external";
  readonly vip?: string;
}

const BENCH_DISKS: NodeEntry["disks"] = [{ name: "vdb" }, { name: "vdc" }, { name: "vdd", role: "metadata" }];

export function draftTopology(choices: Choices): TopologyFile {
  const { driver, controlPlanes, workers, backend, layers, balancer, vip } = choices;
  const isBench = driver !== "existing";
  const nodes = (prefix: string, count: number, roles: NonNullable<NodeEntry["roles"]>): NodeEntry[] =>
    Array.from({ length: count }, (_, index) => ({
      name: `${prefix}${index + 1}`,
      roles: backend === "ceph" ? [...roles, "storage"] : roles,
      disks: backend === "ceph" && isBench ? BENCH_DISKS : undefined,
    }));
  const isBalanced = controlPlanes > 1 || balancer !== undefined || vip !== undefined;
  return {
    target_kind: isBench ? "bench" : "prod",
    disposable: isBench ? choices.disposable : undefined,
    machines: { driver },
    nodes: [...nodes("cp", controlPlanes, ["control", "worker"]), ...nodes("node", workers, ["worker"])],
    network: isBalanced ? { control_plane_lb: { mode: balancer ?? "keepalived", vip } } : undefined,
    storage: { backend },
    layers: [...layers],
  };
}
