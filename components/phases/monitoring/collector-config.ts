// What the OpenTelemetry Collector does on each node: it follows the pods' log files, and sends their lines to Loki.

export const POD_LOGS = "/var/log/pods";
/** Read positions, and the lines that Loki has not taken yet. */
export const STATE_FOLDER = "/var/lib/nestor/log-shipper";
/** Holds `beginning` or `end`, which counts only while the node has no read positions. */
export const START_FILE = "/start/at";
export const METRICS_PORT = 8888;

/** The resource attributes that Loki must index. It makes `service_name` of `service.name` by itself. */
export const LOG_LABELS = ["namespace", "pod", "container", "app", "job", "node_name", "stream", "filename"];

const MEBIBYTE = 2 ** 20;

/** The alphabet of the names that Kubernetes generates. */
const DRAWN = "[bcdfghjklmnpqrstvwxz2456789]";
/** A pod's name, less what a Deployment, a CronJob, a DaemonSet, a Job or a StatefulSet appends. */
const WORKLOAD = `^(?P<app>.+?)(?:(?:-${DRAWN}{6,10}|-[0-9]{8,})?-${DRAWN}{5}|-[0-9]+)?$`;

const move = (from: string, label: string): object => ({ type: "move", from, to: `resource.${label}` });
const remove = (field: string): object => ({ type: "remove", field });
const derive = (field: string, from: string): object => ({ type: "add", field, value: `EXPR(${from})` });

const OPERATORS = [
  // Joins what containerd split. Loki refuses a line over 256 KB, so a longer one goes in pieces.
  { type: "container", max_log_size: "200KiB" },
  move('resource["k8s.namespace.name"]', "namespace"),
  move('resource["k8s.pod.name"]', "pod"),
  move('resource["k8s.container.name"]', "container"),
  move('attributes["log.iostream"]', "stream"),
  // Loki refuses a line that is an hour behind its stream, so an older file needs a stream of its own.
  move('attributes["log.file.path"]', "filename"),
  ...['resource["k8s.pod.uid"]', 'resource["k8s.container.restart_count"]', "attributes.logtag"].map(remove),
  // A static pod's name ends with its node's.
  derive("resource.app", 'trimSuffix(resource.pod, "-" + resource.node_name)'),
  { type: "regex_parser", parse_from: "resource.app", parse_to: "resource", regex: WORKLOAD },
  derive("resource.job", 'resource.namespace + "/" + resource.app'),
  derive('resource["service.name"]', "resource.app"),
];

export function collectorConfig(lokiUrl: string): object {
  const files = {
    // The second is the kubelet's name for a file that it has rotated, and not yet compressed.
    include: ["*.log", "*.log.????????-??????"].map((name) => `${POD_LOGS}/*/*/${name}`),
    start_at: `\${file:${START_FILE}}`,
    storage: "file_storage",
    // Each poll writes every position to the disk.
    poll_interval: "1s",
    include_file_name: false,
    include_file_path: true,
    // containerd may split a line after a space.
    preserve_trailing_whitespaces: true,
    // A record that is half written waits for its end.
    force_flush_period: "0s",
    resource: { node_name: "${env:NODE_NAME}" },
    operators: OPERATORS,
  };
  const loki = {
    endpoint: `${lokiUrl}/otlp`,
    retry_on_failure: { initial_interval: "1s", max_elapsed_time: "0s" },
    sending_queue: {
      storage: "file_storage",
      sizer: "bytes",
      queue_size: 256 * MEBIBYTE,
      // Once it is full, the lines wait in their files.
      block_on_overflow: true,
      // So that they arrive in order.
      num_consumers: 1,
      batch: { flush_timeout: "1s", min_size: MEBIBYTE / 2, max_size: MEBIBYTE },
    },
  };
  const compaction = { directory: STATE_FOLDER, on_rebound: true, cleanup_on_start: true };
  const prometheus = { host: "${env:POD_IP}", port: METRICS_PORT };
  return {
    extensions: { file_storage: { directory: STATE_FOLDER, recreate: true, compaction } },
    receivers: { file_log: files },
    exporters: { otlp_http: loki },
    service: {
      extensions: ["file_storage"],
      pipelines: { logs: { receivers: ["file_log"], exporters: ["otlp_http"] } },
      telemetry: { metrics: { readers: [{ pull: { exporter: { prometheus } } }] } },
    },
  };
}
