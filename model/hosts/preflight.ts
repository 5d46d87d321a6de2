import type { Verdict } from "../phase/checks";
import { rangeClashes, type HostNetwork, type Ranges } from "./host-network";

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
}

/** What the checks need of a topology. */
interface Wanted {
  readonly stack: string;
  readonly network: Ranges;
}

const SYSTEM = "debian 13";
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

function judgeAddress({
  address,
  addressIsMeant,
  network,
}: HostFacts): [holds: boolean, found: string, remedy: string] {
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

function judgeHost(host: HostFacts, all: readonly HostFacts[], { stack, network }: Wanted): Verdict[] {
  const verdict = (check: string, holds: boolean, found: string, remedy: string): Verdict => ({
    id: `${host.node}/${check}`,
    status: holds ? "ok" : "fail",
    detail: holds ? found : `${found}. ${remedy}`,
  });
  const size = `${host.cpus} CPUs and ${(host.memoryBytes / 2 ** 30).toFixed(1)} GiB of memory`;
  const twins = twinsOf(host, all);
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
    verdict("os", host.system === SYSTEM, `runs ${host.system}`, "Install Debian 13."),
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
  ];
}

/** Every check on every host, so that one run reports all there is to mend. */
export function judgeHosts(hosts: readonly HostFacts[], wanted: Wanted): Verdict[] {
  return hosts.flatMap((host) => judgeHost(host, hosts, wanted));
}

/** Why a stack may not take this host, if it may not. A host must be unclaimed or already the stack's own. */
export function claimObstacle(host: HostFacts, ourMarker: string | undefined): string | undefined {
  if (host.marker === ourMarker) return undefined;
  const expected = ourMarker ? `no marker or "${ourMarker}"` : "no marker";
  if (host.marker) return `${host.node} belongs to another stack: expected ${expected}, found "${host.marker}"`;
  if (host.runsKubernetes) return `${host.node} is in a cluster that nestor did not create: expected a bare host`;
  return undefined;
}

function judgeClaim(host: HostFacts, ourMarker: string | undefined): Verdict {
  const id = `${host.node}/claim`;
  const obstacle = claimObstacle(host, ourMarker);
  if (!obstacle) return { id, status: "ok", detail: "free, or already ours" };
  return { id, status: "fail", detail: `${obstacle}. Check its address, or see \`nestor stack adopt\`.` };
}

interface Survey {
  readonly hosts: readonly HostFacts[];
  readonly silent: readonly { readonly node: string; readonly reason: string }[];
}

/** All that `doctor` says of a stack's hosts, by node. */
export function judgeSurvey({ hosts, silent }: Survey, wanted: Wanted, ourMarker: string | undefined): Verdict[] {
  return [
    ...silent.map(({ node, reason }): Verdict => ({ id: `${node}/reach`, status: "fail", detail: reason })),
    ...hosts.map((host) => judgeClaim(host, ourMarker)),
    ...judgeHosts(hosts, wanted),
  ].sort((one, other) => one.id.localeCompare(other.id));
}
