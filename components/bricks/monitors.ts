import type { KubeObject } from "../../model/phase/kube-object";
import type { Pods } from "../../model/phase/endpoint";
import { customResource } from "./manifests";

export const MONITORING_API = "monitoring.coreos.com/v1";
export const MONITORING_NAMESPACE = "monitoring";

/** `port` is the name of the pods' port. Its flow is `scraped`. */
export function podMonitor(name: string, { namespace, labels }: Pods, port: string): KubeObject {
  const spec = {
    namespaceSelector: { matchNames: [namespace] },
    selector: { matchLabels: labels },
    podMetricsEndpoints: [{ port }],
  };
  return customResource(MONITORING_API, "PodMonitor", { namespace: MONITORING_NAMESPACE, name }, spec);
}
