import { AUDIT_LOG_FOLDER, breaksApiServer, reservedFlag } from "../cluster/component-flags";
import { ipv6RangesOverlap, isUsableRange, spanOf, spansOverlap } from "../topology/addresses";
import { COMPONENT_NAMES, COMPONENTS, DEDICATED_TAINT, parseTaint, type Flags } from "../topology/tuning";
import type { Topology } from "../topology/types";
import { minorNumber } from "../topology/versions";
import { flagFault } from "./flag-kinds";
import { quoted, type Problem } from "./problem";
import type { TopologyFile } from "./schema";
import { isLabelKey } from "./tuning-keys";

const OWN_LABEL = /^((beta\.)?kubernetes\.io\/(hostname|os|arch)|node-role\.kubernetes\.io\/control-plane)$/;
const OWN_TAINT = /^node\.(kubernetes|cloudprovider\.kubernetes|cilium)\.io\//;
const AUTHORIZATION_MODES = ["Node", "RBAC", "Webhook", "ABAC", "AlwaysDeny", "AlwaysAllow"];
/** CoreDNS takes no more. */
const MOST_RESOLVERS = 15;

function* soundMarks({ nodes = [], kubernetes }: TopologyFile): Iterable<Problem> {
  for (const [index, { labels = {}, taints = [] }] of nodes.entries()) {
    for (const key of Object.keys(labels)) {
      const path = ["nodes", index, "labels", key];
      if (OWN_LABEL.test(key)) yield { path, message: "Kubernetes sets this label, and relies on it. Take it out." };
      if (isLabelKey(key)) continue;
      yield { path, message: "this can't name a label. Write a name such as zone, or example.org/zone." };
    }
    const slots = new Map(kubernetes?.dedicated_control_nodes ? [[DEDICATED_TAINT, ""]] : []);
    for (const [at, { key, value = "", effect }] of taints.map(parseTaint).entries()) {
      const [path, slot] = [["nodes", index, "taints", at], `${key}:${effect}`];
      if (OWN_TAINT.test(key)) yield { path, message: "the cluster sets and lifts this taint by itself. Take it out." };
      if ((slots.get(slot) ?? value) !== value) yield { path, message: `${slot} has two values. Keep one.` };
      slots.set(slot, value);
    }
  }
}

function* soundFlags(_: TopologyFile, { tuning, kubernetesVersion }: Topology): Iterable<Problem> {
  for (const component of COMPONENT_NAMES) {
    for (const [name, values] of Object.entries(tuning.flags[component])) {
      const path = ["kubernetes", COMPONENTS[component].key, "args", name];
      const instead = reservedFlag(component, name);
      const message = /^[a-z][a-z0-9-]*$/.test(name)
        ? flagFault(component, name, values, minorNumber(kubernetesVersion))
        : "this can't name a flag. Write it with no dashes in front, then a colon and its value.";
      if (instead) yield { path, message: `nestor sets this flag. ${instead}` };
      else if (message) yield { path, message };
    }
  }
}

/** With either authorization-mode or authorization-config, kubeadm no longer gives its own Node,RBAC. */
function authorizationNeeds(args: Flags): [fails: unknown, what: string][] {
  const flag = (name: string): string | undefined => args[`authorization-${name}`]?.join();
  const modes = flag("mode")?.split(",") ?? ["Node", "RBAC"];
  if (flag("config") !== undefined) {
    const hasOlder = Object.keys(args).some((name) => /^authorization-(mode$|webhook-)/.test(name));
    return [
      [!flag("config"), "a file in authorization-config. Left empty, it lets every user do everything"],
      [hasOlder, "either authorization-config, or authorization-mode and the authorization-webhook flags"],
    ];
  }
  const unknown = modes.find((mode) => !AUTHORIZATION_MODES.includes(mode));
  if (!modes.includes("Node") || !modes.includes("RBAC")) return [[true, "Node and RBAC in authorization-mode"]];
  const pair = (mode: string, file: string): [unknown, string] => [
    modes.includes(mode) !== Boolean(flag(file)),
    `both ${mode} in authorization-mode and authorization-${file}`,
  ];
  return [
    [
      breaksApiServer("authorization-mode", modes.join()),
      "an authorization-mode without AlwaysAllow, which lets every user do everything and fails its own probes",
    ],
    [unknown !== undefined, `an authorization-mode such as Node,RBAC,Webhook: ${quoted(unknown ?? "")} is no mode`],
    [new Set(modes).size < modes.length, "each mode once in authorization-mode"],
    pair("Webhook", "webhook-config-file"),
    pair("ABAC", "policy-file"),
  ];
}

/** What the API server checks across its flags, of those that sites set most. */
function* fittingApiFlags({ kubernetes }: TopologyFile): Iterable<Problem> {
  const args: Flags = kubernetes?.api_server?.args ?? {};
  const flag = (name: string): string | undefined => args[name]?.join();
  const hasOidc = Object.keys(args).some((name) => name.startsWith("oidc-"));
  const log = flag("audit-log-path");
  const needs: [fails: unknown, what: string][] = [
    [hasOidc && !(flag("oidc-issuer-url") && flag("oidc-client-id")), "both oidc-issuer-url and oidc-client-id"],
    [
      !/^https:\/\/[^?#@]+$/.test(flag("oidc-issuer-url") ?? "https://-"),
      "an https URL with no query in oidc-issuer-url",
    ],
    [hasOidc && flag("authentication-config"), "either authentication-config or the oidc flags"],
    ...authorizationNeeds(args),
    [
      breaksApiServer("anonymous-auth", flag("anonymous-auth") ?? ""),
      "anonymous-auth for its own probes. Narrow it with authentication-config",
    ],
    [log && breaksApiServer("audit-log-path", log), `an audit-log-path in ${AUDIT_LOG_FOLDER}, or -`],
  ];
  for (const [, what] of needs.filter(([fails]) => fails))
    yield { path: ["kubernetes", "api_server", "args"], message: `the API server needs ${what}.` };
}

function* soundResolvers(_: TopologyFile, { tuning, network }: Topology): Iterable<Problem> {
  const path = ["network", "upstream_dns"];
  if (tuning.upstreamDns.length > MOST_RESOLVERS)
    yield { path, message: `CoreDNS takes ${MOST_RESOLVERS} at most. Keep fewer.` };
  for (const server of tuning.upstreamDns.filter((one) => /^(127\.|0\.0\.0\.0|::1?$)/.test(one))) {
    yield {
      path,
      message: `to CoreDNS, ${server} is itself, and it stops at such a loop. Name a resolver of the site.`,
    };
  }
  // kubeadm gives cluster DNS the tenth address of the range.
  const clusterDns = (spanOf(network.serviceCidr)?.[0] ?? 0) + 10;
  for (const server of tuning.upstreamDns.filter((one) => spanOf(one.replace(/:53$/, ""))?.[0] === clusterDns)) {
    yield {
      path,
      message: `${server} is cluster DNS itself, and it stops at such a loop. Name a resolver of the site.`,
    };
  }
}

function* soundPool(_: TopologyFile, { tuning: { addressPool }, network, nodes }: Topology): Iterable<Problem> {
  const path = ["network", "load_balancer", "pool"];
  if (addressPool.length > 0 && network.cni !== "cilium") {
    const message = "Cilium hands these out, and the CNI is the bridge. Set network.cni to cilium, or use node ports.";
    yield { path, message, given: [["network", "cni"]] };
  }
  for (const [index, range] of addressPool.entries()) {
    const taken: [what: string, address?: string][] = [
      ["the pod range", network.podCidr],
      ["the service range", network.serviceCidr],
      ["the API's VIP", network.balancer?.vip],
      ...nodes.flatMap(({ name, address, privateAddress }) =>
        [address, privateAddress].map((one): [string, string?] => [`${name}'s address`, one]),
      ),
      ...addressPool.slice(0, index).map((earlier): [string, string] => ["the pool's own", earlier]),
    ];
    const [what, address] = taken.find(([, one = ""]) => spansOverlap(range, one)) ?? [];
    if (what) yield { path: [...path, index], message: `${range} overlaps ${what} ${address}. Pick free addresses.` };
    else if (!isUsableRange(range))
      yield { path: [...path, index], message: `no host can have ${range}. Pick others.` };
  }
}

function* wholeDualStack(
  _: TopologyFile,
  { tuning: { podCidrV6, serviceCidrV6 }, network }: Topology,
): Iterable<Problem> {
  if (!podCidrV6 && !serviceCidrV6) return;
  const path = ["network", podCidrV6 ? "service_cidr_v6" : "pod_cidr_v6"];
  if (!podCidrV6 || !serviceCidrV6)
    yield { path, message: "a dual stack needs an IPv6 range for pods, and one for Services. Add this one." };
  else if (ipv6RangesOverlap(podCidrV6, serviceCidrV6))
    yield { path, message: `it overlaps the pod range ${podCidrV6}. Move one of them.` };
  else if (network.cni !== "cilium")
    yield { path, message: "the bridge carries IPv4 alone. Set network.cni to cilium.", given: [["network", "cni"]] };
}

function* oneMtu({ network, charts }: TopologyFile): Iterable<Problem> {
  if (network?.mtu === undefined || charts?.cilium?.MTU === undefined) return;
  yield { path: ["charts", "cilium", "MTU"], message: "network.mtu sets this. Keep that key alone." };
}

export const tuningRules = [oneMtu, wholeDualStack, soundMarks, soundFlags, fittingApiFlags, soundResolvers, soundPool];
