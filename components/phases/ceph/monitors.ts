import type { Step } from "../../../model/phase";
import { CEPH_NAMESPACE } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { customResource } from "../../bricks/manifests";
import { MONITORING_API, MONITORING_NAMESPACE as namespace } from "../../bricks/monitors";
import { inTurn, moved, only } from "../../bricks/upstream";

/** The manager's metrics, and Rook's own alert rules. */
export function cephMonitors({ storage }: Topology): Step[] {
  if (storage.backend !== "ceph") return [];
  const spec = {
    namespaceSelector: { matchNames: [CEPH_NAMESPACE] },
    selector: { matchLabels: { app: "rook-ceph-mgr", rook_cluster: CEPH_NAMESPACE } },
    endpoints: [{ port: "http-metrics", honorLabels: true }],
  };
  const monitor = customResource(MONITORING_API, "ServiceMonitor", { namespace, name: "rook-ceph-mgr" }, spec);
  const adjust = inTurn(only("PrometheusRule"), moved(CEPH_NAMESPACE, namespace));
  return [
    { kind: "objects", objects: [monitor] },
    { kind: "source", source: "rook", namespace, adjust },
  ];
}
