import type { Amounts, Sizing } from "../../../model/phase/sizes";
import { MONITORING_NAMESPACE as namespace } from "../../bricks/monitors";

export const RELEASE = "kube-prometheus-stack";

function ofOperator(service: string, defaults: Amounts): Sizing {
  const owner = `${service}-${RELEASE}-${service}`;
  return { service, part: service, defaults, claims: () => `${namespace}/${owner}-db-${owner}-\\d+`, templated: true };
}

export const SIZES = {
  prometheus: ofOperator("prometheus", { storage: "10Gi", cpu: "100m", memory: "512Mi", memoryLimit: "3Gi" }),
  alertmanager: ofOperator("alertmanager", { storage: "1Gi", cpu: "10m", memory: "64Mi", memoryLimit: "256Mi" }),
  grafana: {
    service: "grafana",
    part: "grafana",
    defaults: { storage: "2Gi", cpu: "50m", memory: "256Mi", memoryLimit: "1Gi" },
    claims: () => `${namespace}/${RELEASE}-grafana`,
  },
} satisfies Record<string, Sizing>;
