// For each key of the topology, a value that can never work and the nearest one that can.
import { stringify } from "yaml";
import { parseTopology } from "../../model/topology-file/parse";
import { jsonSchema } from "../../tools/docs/topology-reference";
import { problemsThrownBy } from "../support/topology";

type Values = Record<string, unknown>;
/** `others` are more keys of the file, which is otherwise one server. Keys are dotted, with list indexes. */
type Row = [key: string, impossible: unknown, possible: unknown, cause: RegExp, others?: Values];

function parse(values: Values) {
  const file = { nodes: [{ name: "cp1", roles: ["control"] }] };
  for (const [dotted, value] of Object.entries(structuredClone(values))) {
    const keys = dotted.split(".");
    const parent = keys
      .slice(0, -1)
      .reduce((above: any, key, at) => (above[key] ??= /^\d+$/.test(keys[at + 1]!) ? [] : {}), file);
    parent[keys.at(-1)!] = value;
  }
  return parseTopology(stringify(file), { stack: "t", file: "t.yaml", home: "/home/me" });
}

const long = (length: number) => "a".repeat(length);
const domain = (length: number) => `${"a.".repeat(100)}${long(length - 200)}`;
const nodes = (count: number, more = {}) =>
  Array.from({ length: count }, (_, at) => ({
    name: `n${at}`,
    roles: [at ? "worker" : "control"],
    ...structuredClone(more),
  }));
const letters = (count: number) => Array.from({ length: count }, (_, at) => `vd${(at + 11).toString(36)}`);

const LIMA = { target_kind: "bench" };
const SANDBOX = { ...LIMA, "machines.driver": "sandbox" };
const CEPH = { ...LIMA, "storage.backend": "ceph", nodes: nodes(3, { disks: [{ name: "vdb" }] }) };
const GITOPS = { layers: ["gitops"] };
const SEED = { layers: ["gitops-seed"] };
const ADDON = { "addons.0": { name: "wiki", chart: { path: "wiki" } } };
const REMOTE = {
  "addons.0": { name: "wiki", chart: { repository: "oci://example.org/a", name: "b", version: "1.0.0" } },
};
const UI = { ...ADDON, "addons.0.uis.0.service": "web" };
const S3 = { backups: { to: "s3://bucket", endpoint: "https://s3.example.org", credentials_file: "keys" } };
const LOGIN = { "site.registries": { "hub:5000": { username: "me", password_file: "password" } } };
const MAIL = { "alerts.to": ["mailto:ops@a.org"], "alerts.smtp.host": "a.org" };
const RELAY_LOGIN = { ...MAIL, "alerts.smtp.username": "me", "alerts.smtp.password_file": "password" };
const DUAL = { "network.pod_cidr_v6": "fd00:1::/56", "network.service_cidr_v6": "fd00:2::/112" };
const gate = (name: string) => ({ "kubernetes.kubelet.featureGates": { [name]: true } });

const host = (key: string, others?: Values): Row[] => [
  [key, "a..example.org", "a.example.org.", /of one machine/, others],
  [key, `${long(64)}.org`, `${long(63)}.org`, /of one machine/, others],
  [key, "224.0.0.1", "223.255.255.1", /of one machine/, others],
];
const url = (key: string, others?: Values): Row[] => [
  [key, "http://example.org:0", "http://example.org:1", /URL/, others],
  [key, "http://example.org:65536", "http://example.org:65535", /URL/, others],
  [key, "http://a..org", "http://a.org", /URL/, others],
  [key, "http://255.255.255.255", "http://192.0.2.255", /URL/, others],
];
const path = (key: string, others?: Values): Row => [key, `a/${long(256)}`, `a/${long(255)}`, /255 characters/, others];
const file = (key: string, others?: Values): Row[] => [path(key, others), [key, "~/", "~/a", /a folder/, others]];
const between = (key: string, min: number, max: number, others?: Values): Row[] => [
  [key, min - 1, min, /whole number/, others],
  [key, max + 1, max, /whole number/, others],
];
const label = (key: string, others?: Values): Row => [key, long(64), long(63), /up to 63/, others];
const flag = (name: string, impossible: unknown, possible: unknown, cause: RegExp, of = "api_server"): Row => [
  `kubernetes.${of}.args.${name}`,
  impossible,
  possible,
  cause,
];
const kubelet = (...[field, ...rest]: Row): Row => [`kubernetes.kubelet.${field}`, ...rest];

// prettier-ignore
const ROWS: Row[] = [
  ["nodes.0.name", long(64), long(63), /up to 63/],
  ["nodes.0.name", long(39), long(38), /Lima VM. Shorten it by 1/, LIMA],
  ["nodes.0.name", `${long(35)}--a`, `${long(34)}--a`, /Lima VM/, LIMA],
  ["nodes.0.roles", ["worker"], ["control"], /no control node/],
  ["nodes.0.address", "224.0.0.1", "127.0.0.1", /of one machine/],
  ["nodes.0.address", "ff02::1", "fd00::1", /of one machine/],
  ["nodes.0.private_address", "127.0.0.1", "192.0.2.1", /could not reach/],
  ...["", "nodes.0."].flatMap((at): Row[] => [
    [`${at}resources.cpus`, 1, 2, /2 CPUs/, LIMA],
    [`${at}resources.memory`, "3.5GiB", "4GiB", /needs 4GiB/, LIMA],
    [`${at}resources.memory`, "65TiB", "64TiB", /no machine has/, LIMA],
    [`${at}resources.memory`, "12MiB", "128MiB", /can't start/, SANDBOX],
    [`${at}resources.disk`, "4GiB", "8GiB", /4GiB free/, LIMA],
    [`${at}ssh.user`, "-o", "o", /account name/],
    ...between(`${at}ssh.port`, 1, 65535),
    ...file(`${at}ssh.key`),
    [`${at}ssh.bastion`, "me@gate:65536", "me@gate:65535", /host\[:port\]/],
    [`${at}ssh.bastion`, "gate:0", "gate:1", /host\[:port\]/],
    [`${at}ssh.bastion`, "gate..org", "gate.org", /host\[:port\]/],
    [`${at}ssh.bastion`, "[fd00::1]:22", "gate6", /IPv6 address an alias/],
  ]),
  ["nodes.0.disks.0.name", "/dev/null", "/dev/nullb0", /block device/],
  ["nodes.0.disks.0.name", "/dev/disk/by-id/", "/dev/disk/by-id/a", /block device/],
  ["nodes.0.disks.0.name", "sdb", "/dev/vdb", /calls these disks vdb/, LIMA],
  ["nodes.0.disks", letters(26), letters(25), /room for 25/, LIMA],
  ["nodes.0.disks.0.size", "0.5MiB", "1MiB", /1MiB or more/, { ...SANDBOX, "nodes.0.disks.0.name": "vdb" }],
  ["nodes.0.disks.0.size", "4.9GiB", "5GiB", /less than 5GiB/, CEPH],
  ["nodes.0.labels.zone", long(64), long(63), /up to 63/],
  ["nodes.0.taints", [`${long(64)}:NoSchedule`], [`${long(63)}:NoSchedule`], /key=value:effect/],

  ["network.pod_cidr", "10.244.0.0/23", "10.244.0.0/22", /only 2 of the 3 nodes/, { ...LIMA, nodes: nodes(3) }],
  ["network.pod_cidr", "10.244.0.0/25", "10.244.0.0/24", /less than the \/24/],
  ["network.service_cidr", "10.96.0.0/29", "10.96.0.0/28", /too small/],
  ["network.pod_cidr_v6", "fd00:1::/64", "fd00:1::/63", /only 1 of the 2 nodes/, { ...LIMA, ...DUAL, nodes: nodes(2) }],
  ["network.service_cidr_v6", "fd00:2::/107", "fd00:2::/108", /\/108 to/, DUAL],
  ...host("network.egress_probe"),
  ["network.egress_probe", "localhost", "none", /another machine/, { layers: ["dataops"] }],
  ["network.egress_probe", "2001:db8::1", "192.0.2.1", /IPv4 address/, { layers: ["dataops"] }],
  ...host("network.control_plane_endpoint"),
  ...between("network.control_plane_port", 1, 65535),
  ["network.control_plane_lb.vip", "169.254.0.1", "192.0.2.9", /could not reach/],
  ["network.control_plane_lb.ip", "10.96.0.9", "10.95.0.9", /overlaps the service range/],
  ["network.control_plane_lb.interface", "eth0:1", "eth0.1", /no :alias/, { "network.control_plane_lb.vip": "192.0.2.9" }],
  ["network.cilium.version", "v1.20", "1.20.5", /a version, such as 1\.20\.5/],
  ["network.cilium.cluster_name", long(33), long(32), /32 characters/],
  ...between("network.cilium.cluster_id", 0, 255, { "network.cilium.cluster_name": "a" }),
  ["network.cluster_domain", domain(231), domain(230), /up to 230/],
  ["network.upstream_dns.0", "224.0.0.251", "192.0.2.53", /of one machine/],
  ["network.upstream_dns.0", "10.96.0.10:53", "10.96.0.11:53", /cluster DNS itself/],
  ["network.upstream_dns.0", "10.96.0.26", "10.96.0.27", /cluster DNS itself/, { "network.service_cidr": "10.96.0.16/28" }],
  ...host("network.ntp_servers.0"),
  ...between("network.mtu", 1280, 65520),
  ["network.load_balancer.pool.0", "224.0.0.0/28", "192.0.2.0/28", /no host can have/],
  ["network.load_balancer.interface", long(16), long(15), /network interface/],

  ["kubernetes.version", "1.29.3", "1.30.3", /too old/],
  ["kubernetes.drain_timeout", "0s", "1s", /a time/],
  ...between("kubernetes.parallel_upgrades", 1, 1000),
  ["kubernetes.api_server.extra_sans.0", "a.*.org", "*.a.org", /host name/],
  ["kubernetes.api_server.args", { "evnt-ttl": "1h" }, { "event-ttl": "1h" }, /Did you mean event-ttl/],
  ["kubernetes.api_server.args", { "insecure-port": 0 }, { "apiserver-count": 3 }, /no such flag/],
  ["kubernetes.scheduler.args", { "event-ttl": "1h" }, { v: 2 }, /kube-scheduler has no such flag/],
  flag("event-ttl", "1d", "24h", /h, m or s/),
  flag("event-ttl", ["1h", "3600"], ["1h", "3600s"], /with "3600"/),
  flag("profiling", "no", "false", /true or false/),
  flag("audit-log-maxage", "30d", 30, /whole number/),
  flag("goaway-chance", "1%", 0.01, /a number/),
  flag("service-node-port-range", "30000-65536", "30000-65535", /range of ports/),
  flag("service-node-port-range", "32767-30000", "30000+2767", /range of ports/),
  flag("feature-gates", "ImageVolume", "ImageVolume=true, AllBeta=false", /Name=true/),
  flag("tls-min-version", "1.2", "VersionTLS12", /VersionTLS10/),
  flag("tls-cipher-suites", "AES128-GCM-SHA256", "TLS_RSA_WITH_AES_128_GCM_SHA256", /Go's names/),
  flag("logging-format", "logfmt", "json", /text or json/, "scheduler"),
  flag("node-monitor-period", 5, "5s", /kube-controller-manager would not start/, "controller_manager"),
  kubelet("maxPods", 4, 5, /5 pods before any other/),
  kubelet("syncFrequency", "9999999h", "999999h", /a time/),
  kubelet("cpuCFSQuotaPeriod", "50ms", "0.1s", /CustomCPUCFSQuotaPeriod: true/),
  kubelet("cpuCFSQuotaPeriod", "2s", "1s", /1ms to 1s/, gate("CustomCPUCFSQuotaPeriod")),
  kubelet("shutdownGracePeriod", "500ms", "1s", /1s or more/),
  kubelet("memorySwap.swapBehavior", "UnlimitedSwap", "LimitedSwap", /NoSwap or LimitedSwap/),
  kubelet("crashLoopBackOff", { maxContainerRestartPeriod: "10s" }, {}, /KubeletCrashLoopBackOffMax: true/, { "kubernetes.version": "1.34" }),
  kubelet("crashLoopBackOff.maxContainerRestartPeriod", "301s", "5m", /1s to 5m/, gate("AllAlpha")),
  kubelet("enableSystemLogQuery", true, false, /NodeLogQuery: true/),
  kubelet("imagePullCredentialsVerificationPolicy", "Always", "AlwaysVerify", /one of/, gate("KubeletEnsureSecretPulledImages")),
  kubelet("imagePullCredentialsVerificationPolicy", "AlwaysVerify", undefined, /KubeletEnsureSecretPulledImages: true/, { "kubernetes.version": "1.34" }),
  kubelet("cgroupsPerQOS", false, true, /none in enforceNodeAllocatable/),
  kubelet("enforceNodeAllocatable", ["pods", "pods"], ["pods"], /each entry once/),
  kubelet("reservedSystemCPUs", "3-1", "1-3", /CPUs by number/),
  kubelet("reservedSystemCPUs", "0, 1", "0,1", /CPUs by number/),
  kubelet("reservedSystemCPUs", "0", "", /either reservedSystemCPUs/, { "kubernetes.kubelet.kubeReservedCgroup": "/a" }),
  kubelet("podLogsDir", "/logs/", "/logs", /no slash at its end/),
  kubelet("logging.format", "xml", "json", /text or json/),
  kubelet("logging.verbosity", "high", 4, /whole number/),
  kubelet("tracing.samplingRatePerMillion", 1_000_001, 1_000_000, /up to 1000000/),
  kubelet("userNamespaces.idsPerPod", 1000, 65536, /multiple of 65536/),
  kubelet("tlsCipherSuites", ["AES128-GCM-SHA256"], ["TLS_RSA_WITH_AES_128_GCM_SHA256"], /Go's names/),
  kubelet("tlsCertFile", "/a.crt", "", /both tlsCertFile and tlsPrivateKeyFile/),
  kubelet("readOnlyPort", 10250, 10255, /readOnlyPort that the cluster does not use/),
  kubelet("evictionHard", { "memory.available": "0Mi" }, { "memory.available": "0%" }, /over 0/),
  kubelet("evictionMinimumReclaim", { "memory.available": "0%" }, { "memory.available": "0Mi" }, /"0" for none/),
  kubelet("systemReserved.cpu", "500", "500m", /more cpu than cp1 has/, LIMA),
  kubelet("systemReserved.memory", "7Gi", "5G", /more memory/, { ...LIMA, "kubernetes.kubelet.kubeReserved.memory": "6Gi" }),

  ...url("site.proxy"),
  ["site.no_proxy.0", "http://a.org", ".a.org", /a host, a domain/],
  ...file("site.ca_file"),
  ...url("site.mirror"),
  ["site.mirror", "http://localhost:8080", "http://mirror:8080", /the node itself/],
  ...url("site.apt.kubernetes"),
  ...url("site.apt.containerd"),
  ["site.registries", { "hub:65536": {} }, { "hub:65535": {} }, /no registry's name/],
  ...url("site.registries.hub:5000.mirror"),
  ["site.registries.hub:5000.username", "a:b", "a@b", /no colon/, LOGIN],
  ...file("site.registries.hub:5000.password_file", LOGIN),

  ["storage.osd_expected", 4, 3, /have 3 data disks/, CEPH],
  ["storage.class", "Fast", "fast", /name of a storage class/],
  ...between("storage.disks_per_node", 1, 1000),
  ["ceph.nvme_block_device", "/dev/zero", "/dev/nvme1n1", /block device/],
  ["ceph.nvme_block_device", "vdc", undefined, /only the disks that it declares/, CEPH],
  ["ceph.data_device_glob", "/dev/sd[a-l", "/dev/sd[a-l]", /a pattern/],
  ["ceph.data_device_glob", "/dev/sd[l-a]", "/dev/sd[!a]", /a pattern/],

  ["hardening.root_mail", "ops@example..org", "ops@example.org", /mail address/],
  ["hardening.relay_host", "192.0.2.256:25", "192.0.2.25:25", /host or host:port/],
  ["hardening.relay_user", "a:b", "a@b", /a login/, { "hardening.relay_password_file": "password" }],
  ...file("hardening.relay_password_file"),
  ...between("hardening.password_max_days", 1, 99999),
  ["hardening.cluster_cidr", "192.0.2.0/33", "192.0.2.0/32", /IPv4 range/],
  ["hardening.admin_cidr", "192.0.2.0/33", "192.0.2.0/32", /IPv4 range/],

  ["gitea.ns", "kube-system", "forge", /cluster DNS/, GITOPS],
  ["gitea.ns", "argocd", "argo", /can't share argocd/, GITOPS],
  ["gitea.argocd_ns", "kube-system", "cd", /cluster DNS/, GITOPS],
  ["gitea.argocd_ns", "gitea", "cd", /can't share gitea/, GITOPS],
  ["gitea.admin_user", "User", "admin", /keeps the name/, GITOPS],
  ["gitea.admin_user", "me.keys", "me.key", /keeps the name/, GITOPS],
  ["gitea.admin_user", "a--b", "a-b", /between two letters/, GITOPS],
  ["gitea.admin_email", "a..b@example.org", "a.b@example.org", /Gitea refuses/, GITOPS],
  ["gitea.admin_email", "a@b_c.org", "a@b-c", /Gitea refuses/, GITOPS],
  ...url("gitea.svc"),
  ["gitea.org", "My_Team", "my-team", /Argo CD's project/, GITOPS],
  ["gitea.org", "atlas-admin", "atlas-admins", /name of the user/, { ...LIMA, ...SEED }],
  ["gitea.org", long(41), long(40), /40 characters/, { ...LIMA, ...SEED }],
  ["gitea.repo", "flows.git", "flows", /no \.git/, { ...LIMA, ...SEED }],
  ["gitea.org_atlas", "api", "My_Org", /keeps the name/, GITOPS],
  ["gitea.repo_atlas", "app.git", "app", /no \.git/, GITOPS],
  ["gitea.org_cluster", "org", "My_Org", /keeps the name/, SEED],
  ["gitea.repo_apps", long(101), long(100), /100 characters/, SEED],
  ["gitea.repo_apps", "a..b", "a--b", /two dots/, SEED],
  ["gitea.push_endpoint", "a..org:3000", "a.org:3000", /host or host:port/],

  ["addons.0.name", long(54), long(53), /up to 53/, ADDON],
  ["addons.0.formerly", ["registry"], ["notes"], /still in use/, ADDON],
  ["retire", ["bootstrap"], ["registry"], /can't be retired/],
  ["addons.0.needs", ["wiki"], ["store"], /need each other/, ADDON],
  label("addons.0.namespace", ADDON),
  path("addons.0.manifests", ADDON),
  path("addons.0.values_files", ADDON),
  path("addons.0.chart.path", ADDON),
  ...url("addons.0.chart.repository", REMOTE),
  ["addons.0.chart.name", "Wiki", "wiki", /no capitals/, REMOTE],
  ["addons.0.chart.version", "1.0.0-rc_1", "1.0.0-rc.1+a-b", /exact version/, REMOTE],
  ["addons.0.chart.path", "oci://example.org/a/b", "oci://example.org/a/b:1.0.0", /one exact version/, ADDON],
  ["addons.0.chart.username", "a:b", "a", /no colon/, { ...REMOTE, "addons.0.chart.password_file": "a" }],
  ...file("addons.0.chart.password_file", { ...REMOTE, "addons.0.chart.username": "a" }),
  ...file("addons.0.chart.ca_file", REMOTE),
  ...file("addons.0.secret_files.password", ADDON),
  ["addons.0.timeout", "0s", "1s", /a time/, ADDON],
  ["addons.0.uis.0.service", long(55), long(54), /up to 54/, UI],
  ...between("addons.0.uis.0.port", 1, 65535, UI),
  ["addons.0.uis.0.probe_path", "/a b", "/a%20b", /starts with \//, UI],

  ...file("kubeconfig"),
  label("applications.namespaces.0"),
  label("applications.database_clients.0"),
  label("applications.image_builders.0"),
  ...host("portal.access_host"),
  ["exposition.allow_from.0", "10.0.2.1/24", "10.0.2.1", /starts midway/],
  ["exposition.open.0", "mailpit", "mailpit-ui", /no endpoint that is exposed/],
  ["replicas.portal", 2, 1, /port of its node/, { ...LIMA, layers: ["portal"], "exposition.mode": "hostport" }],
  ["replicas.portal", 111, 2, /110 pods at most/, { layers: ["portal"] }],
  ["without", ["graphana"], ["grafana"], /not a part/],
  ["sizes.postgres.storage", "512MiB", "1GiB", /1GiB or more/],
  ["sizes.postgres.memory", "255MiB", "256MiB", /can't start/],
  ["sizes.postgres.cpu", 8193, 8192, /up to 8192/],
  ["sizes.postgres.cpu", 4, 3, /largest has 4 in all/, { ...LIMA, layers: ["dataops"] }],
  ["backend.url", "s3:///state", "s3://bucket/state", /Pulumi backend/],
  ["backend.url", "https://example.org:65536", "postgres:///state", /Pulumi backend/],
  ["backups.to", "s3://ab", "s3://abc", /can't name a bucket/, S3],
  ["backups.to", `s3://${long(64)}/a`, `s3://${long(63)}/a`, /can't name a bucket/, S3],
  ["backups.to", "s3://192.0.2.1/a", "s3://Old_Bucket/a", /can't name a bucket/, S3],
  ["backups.to", long(256), long(255), /or a folder/],
  ...url("backups.endpoint", S3),
  ...file("backups.credentials_file", S3),
  ...file("backups.node_credentials_file", S3),
  ...between("persistence.database_backup_days", 1, 9999),
  ...between("backups.keep.last", 1, 9999, S3),
  ...["daily", "weekly", "monthly"].flatMap((period) => between(`backups.keep.${period}`, 0, 9999, S3)),
  ["backups.skip", ["cache"], ["app/cache"], /NAMESPACE\/CLAIM/, S3],
  ...between("backups.max_age_hours", 1, 99999, S3),
  ["alerts.to", "https://a.org:65536/x?y", "https://a.org:65535/x?y", /mailto:ADDRESS, or an http/],
  ["alerts.to", "mailto:ops", "mailto:ops@a", /mailto:ADDRESS, or an http/, MAIL],
  ["alerts.heartbeat", "https://me@a.org/ping", "https://a.org/ping", /no login/, MAIL],
  ["alerts.smtp.host", "127.0.0.1:25", "192.0.2.25:25", /would dial itself/, MAIL],
  ["alerts.smtp.from", "nestor", "nestor@a", /a mail address/, MAIL],
  ["alerts.smtp.username", "a:b", "a@b", /a login/, RELAY_LOGIN],
  ...file("alerts.smtp.password_file", RELAY_LOGIN),
  ...between("freshness.days", 0, 36_500),
];

/** Besides these, a key needs no row if it takes only true, false or listed words, or if it has no effect. */
const EXEMPT = {
  "addons.uis.title": "It is only shown.",
  "addons.uis.purpose": "It is only shown.",
  "addons.values": "Helm judges them, when it renders the chart.",
  charts: "Helm judges them, when it renders the chart.",
};

test.each(ROWS.map((row) => [row[0], JSON.stringify(row[1]).slice(0, 40), row] as const))(
  "%s refuses %s, and takes the nearest value that can work",
  (_key, _shown, [key, impossible, possible, cause, others]) => {
    const problems = problemsThrownBy(() => parse({ ...others, [key]: impossible }));
    expect(problems).toEqual([expect.stringMatching(cause)]);
    expect(problems[0]).toMatch(new RegExp(`^t\\.yaml:\\d+: ${key.split(".")[0]}\\b`));
    expect(problemsThrownBy(() => parse({ ...others, [key]: possible }))).toEqual([]);
  },
);

/** A key that the user names, such as a registry, is a star. */
function openKeys(schema: any, above: string[] = []): string[] {
  const { properties, additionalProperties: entry, items, deprecated, type } = schema;
  if (deprecated || schema.enum || type === "boolean") return [];
  if (items) return openKeys(items, above);
  if (entry?.properties) return openKeys(entry, [...above, "*"]);
  if (!properties) return [above.join(".")];
  return Object.entries(properties).flatMap(([key, below]) => openKeys(below, [...above, key]));
}

test("each key has a row, or a reason to have none", () => {
  const tried = ROWS.map(([key]) => key.replace(/\.\d+\b/g, ""));
  const hasRow = (key: string) =>
    tried.some((one) => new RegExp(`^${key.replaceAll(".", "\\.").replace("*", "[^.]+")}(\\.|$)`).test(one));
  expect(
    openKeys(jsonSchema())
      .filter((key) => !hasRow(key))
      .sort(),
  ).toEqual(Object.keys(EXEMPT).sort());
});

test.each<[string, Values]>([
  ["sizes on prod", { resources: { cpus: 1, memory: "1GiB", disk: "1GiB" } }],
  ["sizes that a sandbox does not apply", { ...SANDBOX, resources: { cpus: 1, memory: "2GiB", disk: "1GiB" } }],
  ["a size that each node overrides", { ...LIMA, "resources.cpus": 1, "nodes.0.resources.cpus": 2 }],
  ["a retired VM", { ...LIMA, "nodes.1": { name: "old", roles: ["worker"], retire: true, disks: ["sdb"] } }],
  ["Gitea's names, with no Gitea", { gitea: { ns: "argocd", org: "My_Team", admin_user: "user" } }],
  ["Gitea's names, with no Argo CD", { ...GITOPS, without: ["argocd"], gitea: { ns: "argocd", org: "My_Team" } }],
  ["a service that is not mounted", { ...LIMA, "sizes.postgres.cpu": 8, "replicas.gitea": 200 }],
  ["more inboxes than nodes", { layers: ["monitoring"], "exposition.mode": "hostport", "replicas.mailpit": 3 }],
  ["a flag of a later Kubernetes", { kubernetes: { version: "1.38.2", scheduler: { args: { "new-flag": 1 } } } }],
  ["an SSH alias that is no host name", { "nodes.0.address": "rack..1" }],
  ["a bucket that the endpoint names", { ...S3, "backups.endpoint": "https://a.org/bucket", "backups.to": "s3://a" }],
])("what has no effect or can work still loads: %s", (_, values) => {
  expect(problemsThrownBy(() => parse(values))).toEqual([]);
});

test.each<[Values, RegExp]>([
  [{ site: { proxy: "http://proxy", no_proxy: ["10.0.0.0/33"] } }, /matches nothing/],
  [{ gitea: { ns: "forge", svc: "http://gitea-http.gitea.svc.cluster.local" } }, /will not find it in gitea/],
  [{ nodes: nodes(2), ...DUAL, "network.pod_cidr_v6": "fd00:1::/64" }, /only 1 of the 2 nodes/],
  [{ ...CEPH, nodes: nodes(3) }, /no disk on n0, n1, n2/],
])("%j may be mounted already, and loads with a warning", (values, cause) => {
  expect(parse(values).warnings).toEqual([expect.stringMatching(cause)]);
});

test("a size that many nodes inherit is reported once, together with the other problems", () => {
  const values = { ...LIMA, ...GITOPS, nodes: nodes(3), "resources.cpus": 1, "gitea.org": "A", "ssh.bastion": "a:0" };
  expect(problemsThrownBy(() => parse(values)).map((problem) => problem.split(": ")[1])).toEqual([
    "resources.cpus",
    "gitea.org",
    "ssh.bastion",
  ]);
});
