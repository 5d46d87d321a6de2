import { layeredSequence } from "../phase/sequence";
import {
  contains,
  isHostAndPort,
  isLoopback,
  isUsableRange,
  networkOf,
  prefixLength,
  rangesOverlap,
} from "../topology/addresses";
import { controlNodes } from "../topology/nodes";
import type { KeyPath, Problem } from "./problem";
import type { TopologyFile } from "./schema";
import type { Topology } from "../topology/types";

/** Lima's `user-v2` network, where its VMs get their addresses. */
const LIMA_RANGE = "192.168.104.0/24";
/** Kubernetes gives each node this much of the pod range. */
const NODE_PREFIX = 24;
const NODE_PREFIX_V6 = 64;
/** 16 bits of nodes, and 20 of services. */
const WIDEST = { pods: NODE_PREFIX - 16, services: 32 - 20 };
const PODS: KeyPath = ["network", "pod_cidr"];
const SERVICES: KeyPath = ["network", "service_cidr"];
const BALANCER: KeyPath = ["network", "control_plane_lb"];

function rangesOf({ network }: Topology): { path: KeyPath; range: string; called: string }[] {
  return [
    { path: PODS, range: network.podCidr, called: `the pod range ${network.podCidr}` },
    { path: SERVICES, range: network.serviceCidr, called: `the service range ${network.serviceCidr}` },
  ];
}

function* soundRanges(file: TopologyFile, topology: Topology): Iterable<Problem> {
  const { podCidr, serviceCidr } = topology.network;
  if (rangesOverlap(podCidr, serviceCidr)) {
    const message = `the pod range ${podCidr} overlaps the service range ${serviceCidr}. Move one of them.`;
    yield { path: file.network?.pod_cidr ? PODS : SERVICES, message, given: [PODS, SERVICES] };
  }
  for (const { path, range, called } of rangesOf(topology)) {
    if (networkOf(range) !== range) yield { path, message: `${called} starts midway. Write ${networkOf(range)}.` };
    if (!isUsableRange(range)) {
      yield { path, message: `${called} holds loopback, link-local or multicast addresses. Use a private range.` };
    }
    if (topology.driver === "lima" && rangesOverlap(range, LIMA_RANGE)) {
      yield { path, message: `${called} overlaps ${LIMA_RANGE}, where Lima puts the nodes. Move it.` };
    }
  }
  const room = Math.floor(2 ** (NODE_PREFIX - prefixLength(podCidr)));
  if (room === 0) yield { path: PODS, message: `${podCidr} is less than the /24 that one node takes. Widen it.` };
  if (prefixLength(podCidr) < WIDEST.pods)
    yield { path: PODS, message: `${podCidr} is more than kubeadm takes. Use /${WIDEST.pods} or narrower.` };
  if (prefixLength(serviceCidr) < WIDEST.services)
    yield {
      path: SERVICES,
      message: `${serviceCidr} is more than kubeadm takes. Use /${WIDEST.services} or narrower.`,
    };
  if (prefixLength(serviceCidr) > 28)
    yield { path: SERVICES, message: `${serviceCidr} is too small. Use /28 or wider.` };
}

function* addressesOutsideRanges(file: TopologyFile, topology: Topology): Iterable<Problem> {
  const addresses = [
    ...(file.nodes ?? []).map(({ address }, index) => ({ address, at: ["nodes", index, "address"] })),
    ...(file.nodes ?? []).map(({ private_address: address }, index) => ({
      address,
      at: ["nodes", index, "private_address"],
    })),
    { address: topology.network.balancer?.vip, at: BALANCER },
  ];
  for (const { path, range, called } of rangesOf(topology)) {
    for (const { address, at } of addresses) {
      if (!address || !contains(range, address)) continue;
      yield {
        path: at,
        message: `${address} overlaps ${called}. Set ${path.join(".")} to another range.`,
        given: [path],
      };
    }
  }
}

function* usableAddresses({ nodes = [] }: TopologyFile, { network: { balancer } }: Topology): Iterable<Problem> {
  const addresses = [
    ...nodes.map(({ private_address: address }, index) => ({ address, path: ["nodes", index, "private_address"] })),
    { address: balancer?.vip, path: BALANCER },
  ];
  for (const { address, path } of addresses.filter(({ address }) => address && !isUsableRange(address))) {
    yield { path, message: `other nodes could not reach ${address}. Use an address of the nodes' network.` };
  }
}

function* balancedControlPlane({ network }: TopologyFile, topology: Topology): Iterable<Problem> {
  const { balancer } = topology.network;
  const controls = controlNodes(topology).length;
  if (controls > 1 && !balancer) {
    const message = `${controls} control nodes need one address. Add control_plane_lb, with mode keepalived or external.`;
    yield { path: BALANCER, message };
  }
  const { vip, ip } = network?.control_plane_lb ?? {};
  if (vip && ip && vip !== ip) yield { path: BALANCER, message: `vip ${vip} contradicts ip ${ip}. Keep one.` };
  const address = balancer?.vip ?? (balancer?.mode === "external" ? network?.control_plane_endpoint : undefined);
  if (balancer && !address && topology.kind === "prod") {
    const wanted = balancer.mode === "external" ? "your balancer's address" : "a free address on the nodes' network";
    const message = `the VIP is missing, and only a bench derives one. Set vip to ${wanted}.`;
    yield { path: BALANCER, message, given: [["target_kind"], ["catalog", "terrain"]] };
  }
  const holder =
    balancer?.mode === "keepalived" &&
    topology.nodes.find(({ address, privateAddress }) => [address, privateAddress].includes(balancer.vip));
  if (holder && balancer.vip) {
    yield { path: BALANCER, message: `${balancer.vip} is a duplicate of ${holder.name}'s address. Pick a free one.` };
  }
}

/** The pod ranges that have no share for some of the nodes. */
export function* narrowPodRanges({ nodes, network, tuning }: Topology): Iterable<Problem> {
  const ranges = [
    ["pod_cidr", network.podCidr, NODE_PREFIX],
    ["pod_cidr_v6", tuning.podCidrV6, NODE_PREFIX_V6],
  ] as const;
  for (const [key, range, share] of ranges) {
    const room = 2 ** (share - Number(range?.split("/")[1]));
    const message = `${range} has a /${share} for only ${room} of the ${nodes.length} nodes. Widen it.`;
    if (room >= 1 && room < nodes.length) yield { path: ["network", key], message };
  }
}

/** An adopted cluster, or Cilium with values of the site's, may give each node a smaller share. Those get a warning. */
function roomForNodes({ charts, network }: TopologyFile, topology: Topology): Iterable<Problem> {
  const isSet = network?.pod_cidr ?? network?.pod_cidr_v6;
  return topology.kind === "bench" && isSet && !charts?.cilium?.ipam ? narrowPodRanges(topology) : [];
}

function* outsideProbe(_: TopologyFile, topology: Topology): Iterable<Problem> {
  const { egressProbe: host = "" } = topology.network;
  if (!(isLoopback(host) || host.includes(":")) || !layeredSequence(topology).includes("dataops")) return;
  const message =
    "a pod dials this to verify its way out. Name another machine, by name or IPv4 address, or write none.";
  yield { path: ["network", "egress_probe"], message };
}

export const networkRules = [
  soundRanges,
  roomForNodes,
  addressesOutsideRanges,
  usableAddresses,
  balancedControlPlane,
  outsideProbe,
];

function* wholeRegistries({ site }: TopologyFile): Iterable<Problem> {
  for (const [name, { username, password_file }] of Object.entries(site?.registries ?? {})) {
    const path = ["site", "registries", name];
    if (!/[.:]/.test(name) || !isHostAndPort(name)) {
      yield { path, message: "this is no registry's name. Write it as an image does, such as docker.io or quay.io." };
    }
    if (username && !password_file) {
      const message = "username has no password. Put it in a file of its own, and name that file here.";
      yield { path: [...path, "password_file"], message };
    }
    if (password_file && !username)
      yield { path: [...path, "username"], message: "the password has no login. Add it." };
  }
}

/** Nodes dial these, and a node's loopback is its own. */
function* addressesOfOthers({ site }: TopologyFile): Iterable<Problem> {
  if (site?.mirror && isLoopback(new URL(site.mirror).hostname)) {
    const message = "to a node, that is the node itself. Write the address at which the nodes reach the mirror.";
    yield { path: ["site", "mirror"], message };
  }
}

export const siteRules = [wholeRegistries, addressesOfOthers];
