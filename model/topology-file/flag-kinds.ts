// The flags of the control plane's programs in any minor that nestor mounts, with the values that they start with.
import { nearest } from "../common/suggestion";
import { COMPONENTS, type Component } from "../topology/tuning";
import { NEWEST_MOUNTED_MINOR, OLDEST_MOUNTED_MINOR } from "../topology/versions";
import { secondsIn } from "./go-values";
import { quoted } from "./problem";

type Kind = readonly [what: string, accepts: (value: string) => boolean];

const like = (what: string, form: RegExp): Kind => [what, (value) => form.test(value)];
const KINDS = {
  flag: like("true or false", /^(true|True|TRUE|[tT1]|false|False|FALSE|[fF0])$/),
  integer: like("a whole number", /^[+-]?(\d[\d_]*|0[box][\da-f_]+)$/i),
  number: ["a number", (value) => value !== "" && !Number.isNaN(Number(value))],
  duration: ["a time in h, m or s, such as 90s or 48h", (value) => !Number.isNaN(secondsIn(value))],
  text: ["text", () => true],
} satisfies Record<string, Kind>;

function isPortRange(value: string): boolean {
  const [, first, sign, second = 0] = /^ *(\d+)(?:([+-])(\d+))? *$/.exec(value) ?? [];
  const last = Number(second) + (sign === "-" ? 0 : Number(first));
  return value === "" || (Number(first) <= last && last < 65536);
}

/** Text that has a form of its own. */
const FORMS = new Map<string, Kind>([
  ["service-node-port-range", ["a range of ports, such as 30000-32767", isPortRange]],
  [
    "feature-gates",
    like("Name=true or Name=false, with commas between", /^(,| *[\w:]+ *= *(true|false|[tf01]) *(,|$))*$/i),
  ],
  ["tls-min-version", like("one of VersionTLS10 to VersionTLS13", /^(VersionTLS1[0-3])?$/)],
  ["tls-cipher-suites", like("Go's names, such as TLS_AES_128_GCM_SHA256", /^(TLS_\w+(,TLS_\w+)*)?$/)],
  ["tls-curve-preferences", like("Go's numbers of curves, such as 29,23", /^[1-9]\d*(,[1-9]\d*)*$/)],
  ["logging-format", like("text or json", /^(text|json)$/)],
]);

type Names = Partial<Record<keyof typeof KINDS, string>>;

const SHARED: Names = {
  flag: `contention-profiling disable-http2-serving log-json-split-stream log-text-split-stream permit-address-sharing
    permit-port-sharing profiling`,
  integer: `http2-max-streams-per-connection v`,
  duration: `authentication-token-webhook-cache-ttl authorization-webhook-cache-authorized-ttl
    authorization-webhook-cache-unauthorized-ttl log-flush-frequency`,
  text: `allow-metric-labels allow-metric-labels-manifest cert-dir disabled-metrics emulated-version feature-gates
    log-json-info-buffer-size log-text-info-buffer-size logging-format min-compatibility-version
    tls-curve-preferences requestheader-allowed-names
    requestheader-client-ca-file requestheader-extra-headers-prefix requestheader-group-headers
    requestheader-uid-headers requestheader-username-headers show-hidden-metrics-for-version tls-cert-file
    tls-cipher-suites tls-min-version tls-private-key-file tls-sni-cert-key vmodule`,
};
const LEADERS: Names = {
  flag: `authentication-skip-lookup authentication-tolerate-lookup-failure leader-elect`,
  integer: `kube-api-burst`,
  number: `kube-api-qps`,
  duration: `leader-elect-lease-duration leader-elect-renew-deadline leader-elect-retry-period`,
  text: `authentication-kubeconfig authorization-always-allow-paths authorization-kubeconfig kube-api-content-type
    leader-elect-resource-lock leader-elect-resource-name leader-elect-resource-namespace master`,
};
const API_SERVER: Names = {
  flag: `aggregator-reject-forwarding-redirect allow-privileged anonymous-auth audit-log-batch-throttle-enable
    audit-log-compress audit-log-truncate-enabled audit-webhook-batch-throttle-enable audit-webhook-truncate-enabled
    emulation-forward-compatible enable-aggregator-routing enable-bootstrap-token-auth enable-garbage-collector
    enable-logs-handler enable-priority-and-fairness encryption-provider-config-automatic-reload
    runtime-config-emulation-forward-compatible service-account-extend-token-expiration service-account-lookup
    shutdown-send-retry-after watch-cache`,
  integer: `apiserver-count audit-log-batch-buffer-size audit-log-batch-max-size audit-log-batch-throttle-burst
    audit-log-maxage audit-log-maxbackup audit-log-maxsize audit-log-truncate-max-batch-size
    audit-log-truncate-max-event-size audit-webhook-batch-buffer-size audit-webhook-batch-max-size
    audit-webhook-batch-throttle-burst audit-webhook-truncate-max-batch-size audit-webhook-truncate-max-event-size
    default-not-ready-toleration-seconds default-unreachable-toleration-seconds default-watch-cache-size
    delete-collection-workers kubelet-port kubelet-read-only-port kubernetes-service-node-port
    lease-reuse-duration-seconds max-connection-bytes-per-sec max-mutating-requests-inflight max-requests-inflight
    min-request-timeout`,
  number: `audit-log-batch-throttle-qps audit-webhook-batch-throttle-qps goaway-chance`,
  duration: `audit-log-batch-max-wait audit-webhook-batch-initial-backoff audit-webhook-batch-max-wait
    audit-webhook-initial-backoff coordinated-leadership-lease-duration coordinated-leadership-renew-deadline
    coordinated-leadership-retry-period etcd-compaction-interval etcd-count-metric-poll-period
    etcd-db-metric-poll-interval etcd-healthcheck-timeout etcd-readycheck-timeout event-ttl kubelet-timeout
    livez-grace-period request-timeout service-account-max-token-expiration shutdown-delay-duration
    shutdown-watch-termination-grace-period storage-initialization-timeout`,
  text: `admission-control admission-control-config-file advertise-address api-audiences audit-log-format audit-log-mode
    audit-log-path audit-log-version audit-policy-file audit-webhook-config-file audit-webhook-mode
    audit-webhook-version authentication-config authentication-token-webhook-config-file
    authentication-token-webhook-version authorization-config authorization-mode authorization-policy-file
    authorization-webhook-config-file authorization-webhook-version cloud-config cloud-provider cors-allowed-origins
    debug-socket-path disable-admission-plugins egress-selector-config-file enable-admission-plugins
    encryption-provider-config endpoint-reconciler-type etcd-cafile etcd-certfile etcd-keyfile etcd-prefix etcd-servers
    etcd-servers-overrides external-hostname kubelet-certificate-authority kubelet-client-certificate kubelet-client-key
    kubelet-preferred-address-types oidc-ca-file oidc-client-id oidc-groups-claim oidc-groups-prefix oidc-issuer-url
    oidc-required-claim oidc-signing-algs oidc-username-claim oidc-username-prefix peer-advertise-ip peer-advertise-port
    peer-ca-file proxy-client-cert-file proxy-client-key-file runtime-config service-account-issuer
    service-account-jwks-uri service-account-key-file service-account-signing-endpoint service-account-signing-key-file
    service-cluster-ip-range service-node-port-range storage-backend storage-media-type
    strict-transport-security-directives token-auth-file tracing-config-file watch-cache-sizes`,
};
const CONTROLLER_MANAGER: Names = {
  flag: `allocate-node-cidrs allow-untagged-cloud configure-cloud-routes disable-attach-detach-reconcile-sync
    disable-force-detach-on-timeout enable-dynamic-provisioning enable-garbage-collector enable-hostpath-provisioner
    enable-leader-migration use-service-account-credentials`,
  integer: `concurrent-cron-job-syncs concurrent-daemonset-syncs concurrent-deployment-syncs concurrent-endpoint-syncs
    concurrent-ephemeralvolume-syncs concurrent-gc-syncs concurrent-horizontal-pod-autoscaler-syncs concurrent-job-syncs
    concurrent-namespace-syncs concurrent-rc-syncs concurrent-replicaset-syncs concurrent-resource-quota-syncs
    concurrent-service-endpoint-syncs concurrent-service-syncs concurrent-serviceaccount-token-syncs
    concurrent-statefulset-syncs concurrent-ttl-after-finished-syncs concurrent-validating-admission-policy-status-syncs
    concurrent-device-taint-eviction-syncs concurrent-resourceclaim-syncs concurrent-disruption-syncs
    large-cluster-size-threshold max-endpoints-per-slice mirroring-concurrent-service-endpoint-syncs
    mirroring-max-endpoints-per-subset node-cidr-mask-size node-cidr-mask-size-ipv4 node-cidr-mask-size-ipv6
    pv-recycler-increment-timeout-nfs pv-recycler-minimum-timeout-hostpath pv-recycler-minimum-timeout-nfs
    pv-recycler-timeout-increment-hostpath terminated-pod-gc-threshold`,
  number: `horizontal-pod-autoscaler-tolerance node-eviction-rate secondary-node-eviction-rate
    unhealthy-zone-threshold`,
  duration: `attach-detach-reconcile-sync-period cluster-signing-duration controller-start-interval
    endpoint-updates-batch-period endpointslice-updates-batch-period horizontal-pod-autoscaler-cpu-initialization-period
    horizontal-pod-autoscaler-downscale-stabilization horizontal-pod-autoscaler-initial-readiness-delay
    horizontal-pod-autoscaler-sync-period legacy-service-account-token-clean-up-period min-resync-period
    mirroring-endpointslice-updates-batch-period namespace-sync-period node-monitor-grace-period node-monitor-period
    node-startup-grace-period node-sync-period pvclaimbinder-sync-period resource-quota-sync-period
    route-reconciliation-period`,
  text: `cidr-allocator-type cloud-config cloud-provider cluster-cidr cluster-name cluster-signing-cert-file
    cluster-signing-key-file cluster-signing-kube-apiserver-client-cert-file
    cluster-signing-kube-apiserver-client-key-file cluster-signing-kubelet-client-cert-file
    cluster-signing-kubelet-client-key-file cluster-signing-kubelet-serving-cert-file
    cluster-signing-kubelet-serving-key-file cluster-signing-legacy-unknown-cert-file
    cluster-signing-legacy-unknown-key-file controllers external-cloud-volume-plugin flex-volume-plugin-dir
    leader-migration-config pv-recycler-pod-template-filepath-hostpath pv-recycler-pod-template-filepath-nfs
    root-ca-file service-account-private-key-file service-cluster-ip-range`,
};
const SCHEDULER: Names = {
  duration: `pod-max-in-unschedulable-pods-duration`,
  text: `config write-config-to`,
};
const FLAGS: Record<Component, Names[]> = {
  apiServer: [SHARED, API_SERVER],
  controllerManager: [SHARED, LEADERS, CONTROLLER_MANAGER],
  scheduler: [SHARED, LEADERS, SCHEDULER],
};

/** The minor that a flag came with, from 1.35 on. None has gone since 1.34. */
const FIRST_MINOR = new Map([
  ["min-compatibility-version", 35],
  ["concurrent-device-taint-eviction-syncs", 35],
  ["tls-curve-preferences", 36],
  ["concurrent-resourceclaim-syncs", 36],
  ["concurrent-disruption-syncs", 37],
]);

function kindsOf(component: Component): Map<string, Kind> {
  const groups = FLAGS[component].flatMap((names) => Object.entries(names) as [keyof Names, string][]);
  return new Map(groups.flatMap(([kind, names]) => names.split(/\s+/).map((name) => [name, KINDS[kind]] as const)));
}

/** Why the program would stop at this flag, if it would. The names of other minors are not known here. */
export function flagFault(
  component: Component,
  name: string,
  values: readonly string[],
  minor: number,
): string | undefined {
  const [kinds, { program }] = [kindsOf(component), COMPONENTS[component]];
  const kind = FORMS.get(name) ?? kinds.get(name);
  if (!kinds.has(name) && minor >= OLDEST_MOUNTED_MINOR && minor <= NEWEST_MOUNTED_MINOR) {
    const meant = nearest(name, [...kinds.keys()]);
    return `${program} has no such flag. ${meant ? `Did you mean ${meant}?` : "Take it out."}`;
  }
  const first = FIRST_MINOR.get(name) ?? 0;
  if (minor < first) return `this flag came with Kubernetes 1.${first}. Upgrade first.`;
  const refused = kind && values.find((value) => !kind[1](value));
  return refused === undefined ? undefined : `${program} would not start with ${quoted(refused)}. Write ${kind?.[0]}.`;
}
