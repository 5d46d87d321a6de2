import type { KubeObject } from "../../../model/phase/kube-object";
import { pods } from "../../bricks/flows";
import { customResource } from "../../bricks/manifests";
import { MONITORING_API, MONITORING_NAMESPACE, podMonitor } from "../../bricks/monitors";
import { CLUSTER } from "../../bricks/database";

export const INSTANCES = pods(CLUSTER.namespace, { "cnpg.io/cluster": CLUSTER.name });

const ALERTS = [
  {
    alert: "PostgresArchivingFails",
    expr: "cnpg_pg_stat_archiver_last_failed_time > cnpg_pg_stat_archiver_last_archived_time",
    summary:
      "{{ $labels.pod }} can't archive its WAL: no backup can be restored past that point, and its volume fills.",
  },
  {
    alert: "PostgresReplicaLags",
    expr: "cnpg_pg_replication_lag > 300",
    summary: "{{ $labels.pod }} is more than five minutes behind the primary.",
  },
  {
    alert: "PostgresDown",
    expr: "cnpg_collector_up == 0",
    summary: "PostgreSQL does not answer in {{ $labels.pod }}.",
  },
];

export function postgresMonitors(): KubeObject[] {
  const rules = ALERTS.map(({ alert, expr, summary }) => {
    return { alert, expr, for: "5m", labels: { severity: "critical" }, annotations: { summary } };
  });
  const metadata = { namespace: MONITORING_NAMESPACE, name: "postgres" };
  return [
    podMonitor(metadata.name, INSTANCES, "metrics"),
    customResource(MONITORING_API, "PrometheusRule", metadata, { groups: [{ name: metadata.name, rules }] }),
  ];
}
