import { exposureObstacle } from "../contract/public-ports";
import type { Verdict } from "../phase/checks";
import { ownPhases } from "../phase/registry";
import { sequenceOf } from "../phase/sequence";
import { spansOverlap } from "../topology/addresses";
import type { Topology } from "../topology/types";
import { linkOf, rangeClashes, type HostNetwork } from "./host-network";
import { takenPorts, type Listener } from "./ports";

/** As /etc/os-release gives them: `$ID $VERSION_ID`. */
const SYSTEMS = ["debian 13", "debian 12", "ubuntu 22.04", "ubuntu 24.04", "ubuntu 26.04"];
/** The one whose packages nestor's mirror holds. */
export const MIRRORED_SYSTEM = "debian 13";
export const SYSTEM_REMEDY = "Debian 13 or 12, or Ubuntu LTS from 22.04";

export function isAcceptedSystem(system: string): boolean {
  return SYSTEMS.includes(system);
}

/** What a host says of itself, before anything is changed on it. */
export interface HostFacts {
  readonly node: string;
  readonly hostKeys: readonly string[];
  /** Empty on a host that no stack has claimed. */
  readonly marker: string;
  /** The marker of the stack that put it in its cluster, if one did. */
  readonly origin: string;
  /** What its shell prints by itself, before a command's output. */
  readonly greeting: string;
  readonly hostname: string;
  readonly machineId: string;
  /** `debian 13`. */
  readonly system: string;
  readonly hasSudo: boolean;
  readonly hasPython: boolean;
  readonly hasApt: boolean;
  readonly runsKubernetes: boolean;
  readonly cpus: number;
  readonly memoryBytes: number;
  /** How far its clock is from ours, at the least. */
  readonly clockOffsetSeconds: number;
  /** The address that it would have in the cluster. */
  readonly address: string;
  /** The topology, the record or the driver names that address: it is no guess. */
  readonly addressIsMeant: boolean;
  readonly network: HostNetwork;
  /** The API can only be reached through its sshd, which forwards no port. */
  readonly blocksTunnel: boolean;
  readonly listeners: readonly Listener[];
  /** Under /var, where images and etcd go. */
  readonly freeBytes: number;
  /** Of those that the topology gives it for Ceph. */
  readonly missingDisks: readonly string[];
  /** The hardware address that answers for the VIP on its network, if one does. */
  readonly vipHolder: string;
  /** It shares the kernel of a machine that is not the stack's to change. */
  readonly isContainer: boolean;
  /** Its kernel's `USER_NAMESPACE_SYSCTL` is 1. */
  readonly restrictsUserNamespaces: boolean;
}

export const USER_NAMESPACE_SYSCTL = "kernel.apparmor_restrict_unprivileged_userns";

/** A node's judgement: whether it holds, what was found, and what to do if it does not. */
type Judgement = [holds: boolean, found: string, remedy: string];

const MIN_FREE_BYTES = 4 * 2 ** 30;
const MIN_CPUS = 2;
// A machine with 4 GiB reports less, since the kernel keeps some.
const MIN_MEMORY_BYTES = 3.5 * 2 ** 30;
// A new certificate is backdated by five minutes; stay well inside that.
const MAX_CLOCK_OFFSET_SECONDS = 60;

function twinsOf(host: HostFacts, all: readonly HostFacts[]): string[] {
  const traits: Record<string, (facts: HostFacts) => string | undefined> = {
    "host name": (facts) => facts.hostname,
    "machine id": (facts) => facts.machineId,
    "SSH host key": (facts) => facts.hostKeys[0],
    address: (facts) => facts.address,
  };
  return all
    .filter((other) => other.node !== host.node)
    .flatMap((other) => {
      const shared = Object.entries(traits).filter(([, of]) => of(host) && of(host) === of(other));
      return shared.length ? [`the same ${shared.map(([trait]) => trait).join(", ")} as ${other.node}`] : [];
    });
}

function judgeAddress({ address, addressIsMeant, network }: HostFacts): Judgement {
  const own = network.addresses.find((candidate) => candidate.address === address);
  if (!own) {
    const held = network.addresses.map((other) => `${other.address} on ${other.device}`).join(", ");
    return [false, `does not have its private_address ${address}, but ${held || "none"}`, "Name one of these."];
  }
  return [
    addressIsMeant || !own.tunnel,
    `its address in the cluster is ${address}, on ${own.device}${own.tunnel ? ", which looks like a VPN" : ""}`,
    "Give it one on the nodes' network or, if etcd and storage are to run over this one, name it as private_address.",
  ];
}

function judgeSystem({ system }: HostFacts, { site }: Topology): Judgement {
  if (!isAcceptedSystem(system)) return [false, `runs ${system}`, `Install ${SYSTEM_REMEDY}.`];
  const remedy = "site.mirror holds Debian 13's packages alone. Install that, or use site.apt and site.registries.";
  return [!site.mirror || system === MIRRORED_SYSTEM, `runs ${system}`, remedy];
}

/** keepalived claims the VIP by ARP, which only the node's own link hears. */
function judgeVip(host: HostFacts, all: readonly HostFacts[], vip: string, named?: string): Judgement {
  const holder = all.find(({ network }) => network.addresses.some(({ address }) => address === vip));
  if (holder) return [true, `${holder.node} holds the VIP ${vip}`, ""];
  const device = named ?? host.network.addresses.find(({ address }) => address === host.address)?.device;
  const link = linkOf(host.network, vip);
  if (!link) return [false, `the VIP ${vip} is on none of its networks`, `Pick a free address beside ${host.address}.`];
  if (link !== device) {
    const remedy = `Set network.control_plane_lb.interface to ${link}, or pick another.`;
    return [false, `the VIP ${vip} is on the network of ${link}, and would be put on ${device}`, remedy];
  }
  // A member that is out of reach may be the one that holds it.
  const isTaken = host.vipHolder !== "" && !all.some(({ runsKubernetes }) => runsKubernetes);
  const found = isTaken
    ? `the machine ${host.vipHolder} already has the VIP ${vip}`
    : `it can carry the VIP ${vip} on ${link}`;
  return [!isTaken, found, "Pick a free address."];
}

function judgePool({ node, network }: HostFacts, pool: readonly string[]): Judgement {
  const own = network.addresses.find(({ address }) => pool.some((range) => spansOverlap(range, address)));
  const found = own
    ? `${node}'s address ${own.address} is in network.load_balancer.pool`
    : "has no address of the pool";
  return [!own, found, "Pick free addresses."];
}

/** Named here, since `doctor` loads no built-in phase. */
const BUILDING_PHASES = ["buildkit", "dataops", "mlflow"];

export function buildsImages(topology: Topology): boolean {
  const building = [...BUILDING_PHASES, ...ownPhases().flatMap(({ name, builds }) => (builds?.length ? name : []))];
  return sequenceOf(topology).some((name) => building.includes(name));
}

/** For a host that restricts them, where a phase builds images. */
export function judgeUserNamespaces({ isContainer }: Pick<HostFacts, "isContainer">): Judgement {
  const found = "AppArmor restricts the user namespaces that rootless BuildKit needs";
  const setting = `${USER_NAMESPACE_SYSCTL}=0`;
  return [
    !isContainer,
    isContainer ? found : `${found}, so \`up\` sets ${setting}`,
    `On the machine that runs the nodes, run \`sudo sysctl -w ${setting}\`, and put that setting in /etc/sysctl.d to keep it.`,
  ];
}

/** A host that the stack has claimed may hold what an earlier `up` put there. */
function judgeNewcomer(host: HostFacts, control: boolean, { network }: Topology): Record<string, Judgement> {
  if (host.marker || host.runsKubernetes) return {};
  const taken = takenPorts(host.listeners, control, network.cni);
  const free = `has ${(host.freeBytes / 2 ** 30).toFixed(1)} GiB free under /var`;
  return {
    ports: [taken.length === 0, taken.join("; ") || "the ports of Kubernetes are free", "Stop that, or move it."],
    space: [host.freeBytes >= MIN_FREE_BYTES, free, "A node needs 4 GiB there to start with."],
    disks: [
      host.missingDisks.length === 0,
      host.missingDisks.length ? `has no disk ${host.missingDisks.join(", ")}` : "lacks no disk that it declares",
      "Fix its `disks`: `lsblk` there lists them.",
    ],
  };
}

function judgeHost(host: HostFacts, all: readonly HostFacts[], wanted: Topology): Verdict[] {
  const { stack, network, tuning } = wanted;
  const control = wanted.nodes.some(({ name, roles }) => name === host.node && roles.includes("control"));
  // A bench's driver picks its VIP.
  const vip =
    control && wanted.driver === "existing" && network.balancer?.mode === "keepalived" && network.balancer.vip;
  const verdict = (check: string, holds: boolean, found: string, remedy: string): Verdict => ({
    id: `${host.node}/${check}`,
    status: holds ? "ok" : "fail",
    detail: holds ? found : `${found}. ${remedy}`,
  });
  const size = `${host.cpus} CPUs and ${(host.memoryBytes / 2 ** 30).toFixed(1)} GiB of memory`;
  const twins = twinsOf(host, all);
  const obstacle = exposureObstacle(wanted, host);
  // A member's ranges are fixed, and its routes to other nodes' pods lie in them.
  const clashes = host.runsKubernetes
    ? []
    : rangeClashes(host.marker ? { ...host.network, routes: [] } : host.network, network);
  return [
    verdict(
      "sudo",
      host.hasSudo,
      `sudo ${host.hasSudo ? "needs no password" : "is missing or asks for a password"}`,
      `Run \`nestor node first-access ${host.node} -s ${stack}\`.`,
    ),
    verdict(
      "shell",
      !host.greeting,
      `its shell prints ${host.greeting ? JSON.stringify(host.greeting.slice(0, 60)) : "nothing"} by itself`,
      "Take that out of ~/.bashrc, or print it on a terminal only.",
    ),
    verdict("os", ...judgeSystem(host, wanted)),
    verdict(
      "python",
      host.hasPython || host.hasApt,
      host.hasPython
        ? "python3 is there"
        : `python3 is missing, and ${host.hasApt ? "`up` installs it" : "so is apt-get"}`,
      "Install python3.",
    ),
    verdict("address", ...judgeAddress(host)),
    verdict(
      "ranges",
      clashes.length === 0,
      clashes.join("; ") ||
        (host.runsKubernetes ? "its ranges are its cluster's" : "the pod and service ranges are free on it"),
      "Choose a range that the site does not use.",
    ),
    verdict(
      "forwarding",
      !host.blocksTunnel,
      host.blocksTunnel
        ? "its sshd forwards no port, and this machine has no other way to the API"
        : "its sshd bars no way to the API",
      "Set `AllowTcpForwarding local` and `DisableForwarding no` there.",
    ),
    verdict(
      "size",
      host.cpus >= MIN_CPUS && host.memoryBytes >= MIN_MEMORY_BYTES,
      `has ${size}`,
      "A node needs 2 CPUs and 4 GiB.",
    ),
    verdict(
      "clock",
      host.clockOffsetSeconds <= MAX_CLOCK_OFFSET_SECONDS,
      `its clock is ${host.clockOffsetSeconds} s from this machine's`,
      "Turn on time synchronisation on both.",
    ),
    verdict(
      "unique",
      twins.length === 0,
      twins.length ? `has ${twins.join("; ")}` : "shares no identity with another node",
      "Check the addresses in the topology; give a cloned machine its own name, machine id and keys.",
    ),
    ...(obstacle ? [{ id: `${host.node}/exposure`, status: "fail", detail: obstacle } as const] : []),
    ...(vip ? [verdict("vip", ...judgeVip(host, all, vip, network.balancer?.interface))] : []),
    ...(tuning.addressPool.length > 0 ? [verdict("pool", ...judgePool(host, tuning.addressPool))] : []),
    ...(host.restrictsUserNamespaces && buildsImages(wanted) ? [verdict("builds", ...judgeUserNamespaces(host))] : []),
    ...Object.entries(judgeNewcomer(host, control, wanted)).map(([check, judgement]) => verdict(check, ...judgement)),
  ];
}

/** Every check on every host, so that one run reports all there is to fix. */
export function judgeHosts(hosts: readonly HostFacts[], wanted: Topology): Verdict[] {
  return hosts.flatMap((host) => judgeHost(host, hosts, wanted));
}

/** Why a stack may not take this host, if it may not. A host must be unregistered or already the stack's own. */
export function registrationObstacle(host: HostFacts, ourMarker: string | undefined): string | undefined {
  if (host.marker === ourMarker) return undefined;
  const expected = ourMarker ? `no marker or "${ourMarker}"` : "no marker";
  if (host.marker) return `${host.node} belongs to another stack: expected ${expected}, found "${host.marker}"`;
  if (host.runsKubernetes) return `${host.node} is in a cluster that nestor did not create: expected a bare host`;
  return undefined;
}

function judgeClaim(host: HostFacts, ourMarker: string | undefined): Verdict {
  const id = `${host.node}/claim`;
  const obstacle = registrationObstacle(host, ourMarker);
  if (!obstacle) return { id, status: "ok", detail: "free, or already ours" };
  const command = host.marker ? "`nestor stack recover`, for a stack whose state is lost" : "`nestor stack adopt`";
  return { id, status: "fail", detail: `${obstacle}. Check its address, or see ${command}.` };
}

export interface Survey {
  readonly hosts: readonly HostFacts[];
  readonly unreachable: readonly { readonly node: string; readonly reason: string }[];
}

/** All that `doctor` says of a stack's hosts, by node. */
export function judgeSurvey(
  { hosts, unreachable }: Survey,
  wanted: Topology,
  ourMarker: string | undefined,
): Verdict[] {
  return [
    ...unreachable.map(({ node, reason }): Verdict => ({ id: `${node}/reach`, status: "fail", detail: reason })),
    ...hosts.map((host) => judgeClaim(host, ourMarker)),
    ...judgeHosts(hosts, wanted),
  ].sort((one, other) => one.id.localeCompare(other.id));
}
