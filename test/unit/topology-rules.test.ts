import { parseTopology } from "../../model/topology-file/parse";
import { problemsThrownBy, topologyOf } from "../support/topology";

const NODE = "nodes:\n  - {name: cp1, roles: [control]}\n";
const CONTROLS = `${NODE}  - {name: cp2, roles: [control]}\n`;
const parse = (text: string) => parseTopology(text, { stack: "t", file: "t.yaml", home: "/home/me" });

const problemsOf = (text: string) => problemsThrownBy(() => parse(text));

const bomb = [..."abcdefghijkl"].map(
  (name, at, all) => `x-${name}: &${name} [${Array(9).fill(at ? `*${all[at - 1]}` : 1)}]`,
);
const crowd = Array.from({ length: 1000 }, (_, at) => `  - {name: n${at}, roles: worker}\n`).join("");

test.each<[string, string, RegExp]>([
  ["an empty file", "# nothing\n", /:1: the file is empty/],
  ["a list for a root", "- a", /:1: a list won't do. Write a mapping/],
  ["a tab", "nodes:\n\t- name: a", /:2: a tab is used to indent/],
  ["a Markdown fence", `\`\`\`yaml\n${NODE}`, /:1: this is a Markdown fence/],
  ["two documents", `${NODE}---\n${NODE}`, /:3: a second document/],
  ["a duplicate key", `${NODE}layers: []\nlayers: []`, /:4: the key "layers" is a duplicate/],
  ["an alias bomb", `${bomb.join("\n")}\n${NODE}`, /aliases or nesting run away/],
  ["an alias of itself", `x-a: &a {<<: *a}\n${NODE}`, /:1: aliases or nesting run away/],
  ["an alias with no anchor", "nodes: *all", /:1: the alias "all" has no anchor/],
  ["a tag from another tool", `${NODE}kubeconfig: !env KUBECONFIG`, /:3: the tag "!env" means nothing/],
  ["a mistyped key", `${NODE}storage:\n  backnd: ceph`, /:4: storage.backnd: unknown key. Did you mean backend\?/],
  ["a camel-cased key", `${NODE}network: {podCidr: 10.1.0.0/16}`, /Did you mean pod_cidr\?/],
  ["a misplaced key", `${NODE}cni: bridge`, /Did you mean network.cni\?/],
  ["a mistyped key that is required", "nodes:\n  - {name: a, role: control}", /role: unknown key. Did you mean roles/],
  ["an unknown key left empty", `${NODE}layer:`, /:3: layer: unknown key/],
  ["a mistyped layer", `${NODE}layers:\n  - obs\n  - gitopss`, /:5: layers\[1\]: .*Did you mean gitops\?/],
  ["a mistyped bare role", "nodes:\n  - name: a\n    roles: contrl", /:3: .*Did you mean control\?/],
  ["an upper-case name", "nodes: [{name: Worker-0, roles: control}]", /"Worker-0" won't do.*lower-case/],
  ["a name too long", `nodes: [{name: ${"a".repeat(64)}, roles: control}]`, /up to 63/],
  ["a name that is this machine to Ansible", "nodes: [{name: localhost, roles: control}]", /own meaning/],
  ["an address that is an option", "nodes: [{name: a, roles: control, address: -oX=y}]", /address: .*host name/],
  ["an address out of range", "nodes: [{name: a, roles: control, address: 192.0.2.256}]", /address: /],
  ["a duplicate name", `${NODE}  - {name: cp1, roles: worker}`, /:3: .*cp1 is a duplicate of nodes\[0\]/],
  [
    "a duplicate address",
    "nodes: [{name: a, roles: control, address: 192.0.2.11}, {name: b, roles: worker, address: 192.0.2.11}]",
    /192.0.2.11 is a duplicate: a and b/,
  ],
  ["a duplicate disk", "nodes: [{name: a, roles: control, disks: [vdb, /dev/vdb]}]", /vdb is a duplicate/],
  ["no node", "nodes: []", /there is no node/],
  ["no control node", "nodes: [{name: a, roles: worker}]", /no control node/],
  ["a retired last control node", "nodes: [{name: a, roles: control, retire: yes}]", /no control node/],
  ["1,001 nodes", NODE + crowd, /1001 nodes are over the limit/],
  ["pods in the default service range", `${NODE}network: {pod_cidr: 10.96.0.0/16}`, /10.96.0.0\/16 .* 10.96.0.0\/12/],
  [
    "nodes in the pod range",
    "nodes: [{name: a, roles: control, address: 10.0.1.5}]\nnetwork: {pod_cidr: 10.0.0.0/12}",
    /10.0.1.5 overlaps the pod range 10.0.0.0\/12/,
  ],
  ["pods on Lima's network", `${NODE}target_kind: lima\nnetwork: {pod_cidr: 192.168.0.0/16}`, /where Lima puts/],
  ["a range that starts midway", `${NODE}network: {pod_cidr: 10.244.1.0/16}`, /Write 10.244.0.0\/16/],
  ["control nodes with no balancer", CONTROLS, /2 control nodes need one address/],
  ["prod with no VIP", `${CONTROLS}network: {control_plane_lb: {mode: keepalived}}`, /the VIP is missing/],
  ["a contradicting terrain", `${NODE}target_kind: prod\ncatalog: {terrain: local}`, /prod contradicts/],
  ["a bench driver on prod", `${NODE}machines: {driver: sandbox}`, /Say target_kind: bench/],
  ["a mistyped kind, and not what follows", `${NODE}target_kind: bnch\nmachines: {driver: lima}`, /mean bench/],
  ["a Ceph layer on local-path", `${NODE}layers: [datalake]`, /datalake needs storage.backend: ceph/],
  ["Ceph on one node", `${NODE}storage: {backend: ceph}`, /three storage nodes/],
  ["a size with no unit", `${NODE}resources: {memory: 12}`, /12GiB/],
  ["an unknown minor", `${NODE}kubernetes: {version: 1.99}`, /1.99 is no release.* nearest .* 1.37/],
  ["1.3", `${NODE}kubernetes: {version: 1.3}`, /1.3 is too old/],
  ["values for Promtail", `${NODE}charts: {promtail: {a: 1}}`, /replaced Promtail.*Remove this key. sizes.log-shipper/],
  ["an unknown chart", `${NODE}charts: {lokki: {a: 1}}`, /Did you mean loki\?/],
  ["an unknown brick", `${NODE}replicas: {portl: 2}`, /Did you mean portal\?/],
])("%s is refused, once", (_, text, cause) => expect(problemsOf(text)).toEqual([expect.stringMatching(cause)]));

test("faults of form and of meaning come together, in line order", () => {
  const text = `${NODE}  - {name: cp1, roles: worker}\nexposition: {mode: nodport}\nnetwork: {pod_cidr: 10.96.0.0/16}\nfoo: 1\nfoo: 2`;
  expect(problemsOf(text).map((problem) => problem.split(":")[1])).toEqual(["3", "4", "5", "6", "7"]);
});

test("a password in the file is refused without being shown", () => {
  const [problem] = problemsOf(`${NODE}hardening: {relay_password: hunter2}`);
  expect(problem).toContain("relay_password_file");
  expect(problem).not.toContain("hunter2");
});

test("old modes and idle keys load, each with a warning", () => {
  const { topology, warnings } = parse(
    `${CONTROLS}exposition: {mode: lb-ipam}\nnetwork: {control_plane_lb: {mode: kube-vip-arp, ip: 192.0.2.9}}\nha: {a: 1}\ndisposable: true`,
  );
  expect(topology).toMatchObject({ kind: "prod", disposable: false, exposition: "nodeport" });
  expect(topology.network.balancer).toEqual({ mode: "keepalived", vip: "192.0.2.9" });
  expect(warnings).toEqual(
    [/odd number/, /mounts as nodeport/, /mounts as keepalived/, /:6: ha: has no effect/, /never destroyed/].map(
      (text) => expect.stringMatching(text),
    ),
  );
});

test("the driver gives the supply, and the supply the CNI", () => {
  const summary = (file: object) => (({ driver, supply, network }) => [driver, supply, network.cni])(topologyOf(file));
  expect(summary({})).toEqual(["lima", "internet", "cilium"]);
  expect(summary({ machines: { driver: "sandbox" } })).toEqual(["sandbox", "bundle", "bridge"]);
  expect(summary({ target_kind: "prod", machines: { supply: "bundle" } })).toEqual(["existing", "bundle", "bridge"]);
});

test("the OSD count is declared, else counted from disks, else from disks_per_node, else 48", () => {
  const osds = (storage: object, disks?: unknown[]) => {
    const nodes = ["a", "b", "c", "d"].map((name, at) => ({
      name,
      roles: at ? ["worker", "storage"] : ["control"],
      disks,
    }));
    return topologyOf({ target_kind: "prod", storage: { backend: "ceph", ...storage }, nodes }).storage.osdExpected;
  };
  const disks = ["vdb", { name: "vdc", role: "metadata" }];
  const counts = [
    osds({ osd_expected: 7 }, disks),
    osds({ disks_per_node: 2 }, disks),
    osds({ disks_per_node: 2 }),
    osds({}),
  ];
  expect(counts).toEqual([7, 4, 6, 48]);
});
