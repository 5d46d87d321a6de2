// The keys of a site's settings and add-ons, and the inputs that other installers' users tripped over.
import { needsOf } from "../../model/phase/sequence";
import { parseTopology } from "../../model/topology-file/parse";
import { problemsThrownBy } from "../support/topology";

const NODE = "nodes:\n  - {name: cp1, roles: [control], address: 192.0.2.11}\n";
const parse = (text: string) =>
  parseTopology(text.startsWith("nodes") ? text : NODE + text, { stack: "t", file: "t.yaml", home: "/home/me" });
const node = (fields: string) => `nodes: [{name: a, roles: control, ${fields}}]`;
const api = (args: string) => `kubernetes: {api_server: {args: {${args}}}}`;
const kubelet = (fields: string) => `kubernetes: {kubelet: {${fields}}}`;
const pool = (ranges: string, more = "") => `network: {load_balancer: {pool: [${ranges}]}${more}}`;
const sandbox = (count: number) =>
  `${NODE}${Array.from({ length: count - 1 }, (_, at) => `  - {name: n${at}, roles: worker}\n`).join("")}target_kind: bench\nmachines: {driver: sandbox}`;

const problemsOf = (text: string) => problemsThrownBy(() => parse(text));

test.each<[string, RegExp]>([
  ["network: {service_cidr: 10.96.0.0/11}", /more than kubeadm takes. Use \/12/],
  ["network: {pod_cidr: 127.0.0.0/16}", /loopback/],
  ["network: {control_plane_lb: {vip: 224.0.0.18}}", /could not reach 224.0.0.18/],
  [
    `${NODE}  - {name: b, roles: worker, private_address: 10.1.0.1}\n  - {name: c, roles: worker, private_address: 10.1.0.1}`,
    /duplicate/,
  ],
  ["network: {cilium: {cluster_id: 3}}", /needs a name other than default/],
  [`network: {cilium: {cluster_name: ${"a".repeat(33)}}}`, /32 characters/],
  ["hardening: {relay_host: 'mail:99999'}", /host or host:port/],
  ["kubernetes: {version: 1.43.3}", /no release.*nearest .* 1\.37/],
  ["kubernetes: {version: 1.29.3}", /too old.*nearest .* 1\.31/],
  ["kubernetes: {version: 1.38}", /no patch of 1.38/],
  ["kubeconfig: ${XDG_CONFIG_HOME}/k.yaml", /variables are not expanded/],
  ["ssh: {key: keys/$USER}", /variables are not expanded/],
  ["site: {ca_file: '%APPDATA%/ca.pem'}", /variables are not expanded/],
  [node("labels: {zone: 'a b'}"), /labels.zone: "a b" won't do/],
  [node("labels: {'a b': c}"), /can't name a label/],
  [node("labels: {kubernetes.io/hostname: b}"), /Kubernetes sets this label/],
  [node("labels: [zone=a]"), /Write a mapping/],
  [node("taints: [gpu=true]"), /key=value:effect/],
  [node("taints: ['gpu:noschedule']"), /one of NoSchedule/],
  [node("taints: ['a=1:NoSchedule', 'a=2:NoSchedule']"), /two values/],
  [node("taints: ['node.kubernetes.io/not-ready:NoSchedule']"), /sets and lifts/],
  ["kubernetes: {drain_timeout: soon}", /such as 90s or 10m/],
  ["kubernetes: {parallel_upgrades: 0}", /from 1 to/],
  ["kubernetes: {api_server: {extra_sans: ['https://api.example.org']}}", /IP address or a lower-case host/],
  [api("--v: 2"), /no dashes in front/],
  [api("etcd-servers: x"), /nestor sets this flag/],
  [api("oidc-client-id: k"), /both oidc-issuer-url and oidc-client-id/],
  [api("oidc-client-id: k, oidc-issuer-url: 'http://sso'"), /an https URL/],
  [api("authorization-mode: RBAC"), /Node and RBAC/],
  [api("authorization-mode: 'Node,RBAC,AlwaysAllow'"), /without AlwaysAllow/],
  [api("authorization-mode: 'Node,RBAC,webhook'"), /"webhook" is no mode/],
  [api("authorization-mode: [Node, RBAC, Node]"), /each mode once/],
  [api("authorization-mode: 'Node,RBAC,Webhook'"), /both Webhook .* authorization-webhook-config-file/],
  [api("authorization-policy-file: abac.jsonl"), /both ABAC .* authorization-policy-file/],
  [api("authorization-config: ''"), /a file in authorization-config/],
  [api("authorization-config: a.yaml, authorization-mode: 'Node,RBAC'"), /either authorization-config/],
  [api("anonymous-auth: false"), /own probes/],
  [api("audit-log-path: /var/log/audit.log"), /audit-log-path in \/var\/log\/kubernetes\/audit/],
  [kubelet("max_pods: 200"), /no such field. Did you mean maxPods/],
  [kubelet("maxPods: many"), /a whole number/],
  [kubelet("systemReserved: {cpu: 1}"), /amounts as text/],
  [kubelet("evictionHard: {memory: 1Gi}"), /memory.available/],
  [kubelet("evictionSoft: {memory.available: 1Gi}"), /evictionSoftGracePeriod for memory.available/],
  [kubelet("imageGCHighThresholdPercent: 70"), /imageGCLowThresholdPercent/],
  [kubelet("shutdownGracePeriod: 30s, shutdownGracePeriodCriticalPods: 1m"), /within shutdownGracePeriod/],
  [kubelet("cpuManagerPolicy: static"), /a cpu in systemReserved/],
  [kubelet("clusterDomain: a"), /Use network.cluster_domain/],
  ["kubernetes: {version: 1.32, kubelet: {mergeDefaultEvictionSettings: true}}", /came with Kubernetes 1.33/],
  ["network: {upstream_dns: [dns.example.org]}", /an IP address/],
  ["network: {upstream_dns: [127.0.0.53]}", /loop/],
  ["network: {upstream_dns: [10.96.0.10]}", /cluster DNS itself/],
  ["network: {pod_cidr_v6: 'fd00:1::/56'}", /service_cidr_v6: a dual stack needs/],
  ["network: {pod_cidr_v6: 'fd00:1::/40', service_cidr_v6: 'fd00:2::/112'}", /of \/48 to \/64/],
  ["network: {pod_cidr_v6: 'fd00:1::/56', service_cidr_v6: 'fd00:1::/112'}", /overlaps the pod range/],
  ["network: {pod_cidr_v6: 'fd00:1::/56', service_cidr_v6: 'fd00:2::/112', cni: bridge}", /IPv4 alone/],
  [
    `${NODE}  - {name: b, roles: worker, disks: [vdb]}\n  - {name: c, roles: worker}\nstorage: {backend: ceph}\nceph: {nvme_block_device: /dev/vdb}`,
    /vdb is also a data disk of b/,
  ],
  ["network: {mtu: 500}", /from 1280/],
  [pool("192.0.2.20-192.0.2.15"), /such as 192.0.2.200-192.0.2.220/],
  [pool("192.0.2.0/28"), /overlaps cp1's address 192.0.2.11/],
  [pool("10.244.9.0/24"), /overlaps the pod range/],
  [pool("192.0.2.32/28, 192.0.2.40"), /overlaps the pool's own/],
  [pool("192.0.2.32/28", ", cni: bridge"), /Set network.cni to cilium/],
  ["addons: [{name: a}]", /nothing to mount/],
  ["addons: [{name: registry, manifests: a}]", /already a phase/],
  ["addons: [{name: a, manifests: a}, {name: a, manifests: a}]", /duplicate/],
  ["addons: [{name: a, manifests: a, needs: regstry}]", /Did you mean registry/],
  ["addons: [{name: a, manifests: a, needs: a}]", /need each other/],
  ["addons: [{name: a, manifests: a, needs: datalake}]", /needs storage.backend: ceph/],
  ["addons: [{name: a, manifests: a, values: {b: 1}}]", /only a chart takes values/],
  ["addons: [{name: a, chart: {repository: 'https://example.org', name: a}}]", /repository, name and version/],
  ["addons: [{name: a, chart: {repository: 'https://example.org', name: a, version: ^1.0.0}}]", /one exact version/],
])("%s is refused, once", (text, cause) => expect(problemsOf(text)).toEqual([expect.stringMatching(cause)]));

test.each([
  "authorization-mode: [RBAC, Node]",
  "authorization-mode: 'Node,Webhook,RBAC', authorization-webhook-config-file: hook.yaml",
  "authorization-config: authorizers.yaml",
])("the API server takes %s", (args) => expect(problemsOf(api(args))).toEqual([]));

test("a sandbox takes as many nodes as it has addresses", () => {
  expect([problemsOf(sandbox(244)), problemsOf(sandbox(245))]).toEqual([
    [],
    [expect.stringContaining("for 244 nodes")],
  ]);
});

test.each<[string, RegExp]>([
  ["kubernetes: {version: 1.38.2}", /never mounted 1.38.2.*1\.37/],
  ["kubernetes: {dedicated_control_nodes: true}", /every node is tainted/],
  [kubelet("maxPods: 500"), /about 250 pods/],
  ["exposition: {mode: lb-ipam}", /network.load_balancer.pool/],
  [
    `${NODE}  - {name: b, roles: worker}\n  - {name: c, roles: worker}\nstorage: {backend: ceph}`,
    /no disk on cp1, b, c/,
  ],
])("%s loads with a warning", (text, cause) => expect(parse(text).warnings).toEqual([expect.stringMatching(cause)]));

test("the home folder is the one variable that a path may start with", () => {
  expect(parse("kubeconfig: ${HOME}/k.yaml").topology.kubeconfig).toBe("/home/me/k.yaml");
});

test("a number that would not survive as one stays as it was typed", () => {
  const typed = ["1e3456", "12345678901234567890", "0.12345678901234567890", "1e-999", ".inf", ".nan", "123e45"];
  const values = `{odd: [${typed}], sound: [0, 0.0, 1.5, -3, 1e3, 0x1F, 9007199254740991]}`;
  const { topology } = parse(`charts: {loki: ${values}}\naddons: [{name: a, chart: a, values: ${values}}]`);
  const expected = { odd: typed, sound: [0, 0, 1.5, -3, 1000, 31, 9007199254740991] };
  expect([topology.chartValues.loki, topology.addons[0]!.values]).toEqual([expected, expected]);
});

test("labels and flags keep their text, empty or spaced", () => {
  const { topology } = parse(
    `${node("labels: {a: 007, b: 1.10, c: no, d: '', e: }")}\n${api("external-hostname: ' x: ', cert-dir: '', api-audiences: [1, 2], v: 010")}`,
  );
  expect(topology.nodes[0]!.labels).toEqual({ a: "007", b: "1.10", c: "no", d: "", e: "" });
  expect(topology.tuning.flags.apiServer).toEqual({
    "external-hostname": [" x: "],
    "cert-dir": [""],
    "api-audiences": ["1", "2"],
    v: ["010"],
  });
});

test("a control node is tainted only when the file asks, and when it is no worker", () => {
  const nodes = `${NODE}  - {name: cp2, roles: [control, worker]}\nnetwork: {control_plane_lb: {vip: 192.0.2.9}}\n`;
  const counts = (text: string) => parse(text).topology.nodes.map(({ taints }) => taints.length);
  expect([counts(nodes), counts(`${nodes}kubernetes: {dedicated_control_nodes: yes}`)]).toEqual([
    [0, 0],
    [1, 0],
  ]);
});

test("an add-on comes after what it needs, and brings those layers in", () => {
  const { topology } = parse(
    "addons: [{name: b, chart: b, needs: [a, store]}, {name: a, manifests: a, needs: registry}]",
  );
  expect(Object.entries(needsOf(topology)).slice(2)).toEqual([
    ["registry", ["storage-simple"]],
    ["a", ["registry"]],
    ["b", ["a", "storage-simple"]],
  ]);
});
