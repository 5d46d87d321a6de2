import type { Step } from "../../../model/phase";
import { CEPH_NAMESPACE } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { customResource } from "../../bricks/manifests";
import { MONITORING_API, MONITORING_NAMESPACE as namespace, podMonitor } from "../../bricks/monitors";
import { inTurn, moved, only } from "../../bricks/upstream";

const EXPORTER = "rook-ceph-exporter";

/** The metrics of the manager and the daemons, and Rook's own alert rules. */
export function cephMonitors({ storage }: Topology): Step[] {
  if (storage.backend !== "ceph") return [];
  const spec = {
    namespaceSelector: { matchNames: [CEPH_NAMESPACE] },
    selector: { matchLabels: { app: "rook-ceph-mgr", rook_cluster: CEPH_NAMESPACE } },
    endpoints: [{ port: "http-metrics", honorLabels: true }],
  };
  const monitor = customResource(MONITORING_API, "ServiceMonitor", { namespace, name: "rook-ceph-mgr" }, spec);
  // One of the rules fires while there is no job of that name.
  const exporter = podMonitor(EXPORTER, { namespace: CEPH_NAMESPACE, labels: { app: EXPORTER } }, "http-metrics");
  const adjust = inTurn(only("PrometheusRule"), moved(CEPH_NAMESPACE, namespace));
  return [
    { kind: "objects", objects: [monitor, { ...exporter, spec: { ...(exporter.spec as object), jobLabel: "app" } }] },
    { kind: "source", source: "rook", namespace, adjust },
  ];
}
