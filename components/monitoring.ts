import type { PhaseDefinition } from "../model/phase";
import { logs, MONITORING_NAMESPACE as namespace } from "./bricks/loki";
import { mailpit } from "./bricks/mailpit";
import { mergeBricks } from "./bricks/merge";
import { closedNamespace } from "./bricks/network-policy";
import { prometheusStack } from "./bricks/prometheus";
import { seaweedfs } from "./bricks/seaweedfs";

export const phase: PhaseDefinition = {
  name: "monitoring",
  plan: (topology) =>
    mergeBricks(
      {
        perimeter: { namespaces: [namespace] },
        // The node exporter and Promtail read the hosts.
        steps: [{ kind: "objects", objects: closedNamespace(topology, namespace, "privileged") }],
      },
      seaweedfs(topology),
      mailpit(topology),
      prometheusStack(topology),
      logs(topology),
    ),
};
