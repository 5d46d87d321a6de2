import path from "node:path";
import { shellCommand } from "../../model/common/shell";
import { parseListeners } from "../../model/hosts/ports";
import { Unreachable } from "../../model/common/errors";
import { parseHostNetwork } from "../../model/hosts/host-network";
import { MARKER_PATH, ORIGIN_PATH } from "../../model/hosts/identity";
import {
  buildsImages,
  judgeUserNamespaces,
  USER_NAMESPACE_SYSCTL,
  type HostFacts,
  type Survey,
} from "../../model/hosts/preflight";
import { isDirect } from "../../model/hosts/reach";
import type { Verdict } from "../../model/phase/checks";
import type { TopologyNode } from "../../model/topology/types";
import { diallingOf } from "../machines/dialling";
import { readRecord } from "../stack/identity-record";
import { driverOf } from "../machines/driver";
import { explainSilence } from "./diagnosis";
import { firstContact, NO_SSH, runOnNode } from "./ssh";
import type { Stack } from "../stack";
import { readIfPresent } from "../system/files";

const USER_NAMESPACE_FILE = `/proc/sys/${USER_NAMESPACE_SYSCTL.replace(".", "/")}`;

// Plain commands, since a fresh host may have neither Python nor sudo.
const QUESTIONS = {
  marker: `cat ${MARKER_PATH}`,
  origin: `cat ${ORIGIN_PATH}`,
  hostname: "uname -n",
  machineId: "cat /etc/machine-id",
  system: '. /etc/os-release; echo "$ID $VERSION_ID"',
  sudo: "sudo -n echo yes",
  python: "command -v python3",
  apt: "command -v apt-get",
  kubernetes: "ls /etc/kubernetes/kubelet.conf /etc/kubernetes/admin.conf",
  cpus: "nproc",
  memory: "grep MemTotal /proc/meminfo",
  clock: "date +%s",
  links: "/sbin/ip -o link show",
  routes: "/sbin/ip -4 -o route show table all",
  client: "printenv SSH_CLIENT",
  sshd: "sudo -n /usr/sbin/sshd -T | grep -i forwarding",
  addresses: "/sbin/ip -4 -o address show scope global",
  listeners: "sudo -n ss -Hltnp || ss -Hltn",
  container: "systemd-detect-virt --container --quiet && echo yes",
  userNamespaces: `sudo -n cat ${USER_NAMESPACE_FILE} || cat ${USER_NAMESPACE_FILE}`,
  space: "df --output=avail --block-size=1 /var/lib",
};
type Question = keyof typeof QUESTIONS | "disks" | "vip";

const NO_FORWARDING = /^(allowtcpforwarding (no|remote)|disableforwarding yes)$/m;

/** One datagram makes the kernel ask who has the address, where that is on the host's own link. */
function whoHas(address: string): string {
  const ask = `bash -c 'echo >/dev/udp/${address}/9'; sleep 0.3; /sbin/ip neighbour show ${address}`;
  return `/sbin/ip route get ${address} | grep -q ' via ' || { ${ask}; }`;
}

function scriptFor({ topology: { driver, network, storage } }: Stack, { roles, disks }: TopologyNode): string {
  const isServer = driver === "existing";
  const vip = isServer && roles.includes("control") && network.balancer?.mode === "keepalived" && network.balancer.vip;
  const devices = (isServer && storage.backend === "ceph" ? disks : []).map(({ name }) =>
    path.posix.resolve("/dev", name),
  );
  const ofStack = {
    disks: `for disk in ${shellCommand(devices)}; do test -b "$disk" || echo "$disk"; done`,
    vip: vip ? whoHas(vip) : "true",
  };
  return Object.entries({ ...QUESTIONS, ...ofStack })
    .map(([name, command]) => `echo "@@${name}"; (${command}) 2>/dev/null`)
    .concat("true")
    .join("\n");
}

function answerTo(question: Question, stdout: string): string {
  return stdout.split(`@@${question}\n`)[1]?.split("@@")[0]?.trim() ?? "";
}

/** Whether the API is reached through this node's sshd. */
async function carriesTunnel({ topology }: Stack, node: TopologyNode, address: string): Promise<boolean> {
  if (topology.driver !== "existing" || !node.roles.includes("control")) return false;
  return !isDirect({ ...(await diallingOf(node)), address });
}

async function surveyHost(stack: Stack, declared: TopologyNode, pinned: boolean): Promise<HostFacts> {
  const node = declared.name;
  const recorded = readRecord(stack)?.hosts[node];
  const bound = pinned ? recorded : undefined;
  const command = ["sh", "-c", scriptFor(stack, declared)];
  const asked = Date.now() / 1000;
  const { stdout, hostKeys } = bound
    ? { stdout: await runOnNode(stack, node, command, { timeoutSeconds: 12 }), hostKeys: bound.hostKeys }
    : await firstContact(stack, node, command);
  const answer = (question: Question): string => answerTo(question, stdout);
  const clock = Number(answer("clock"));
  const offset = Math.max(0, asked - clock - 1, clock - Date.now() / 1000);
  if (!answer("links") && !answer("addresses"))
    throw new Unreachable(`${node} has no /sbin/ip, so its addresses can't be read. Install iproute2 there.`);
  const network = parseHostNetwork({
    links: answer("links"),
    addresses: answer("addresses"),
    routes: answer("routes"),
    client: answer("client"),
  });
  const reported = network.addresses.map(({ address }) => address);
  const address = await (await driverOf(stack)).clusterAddress(stack, node, reported, network.addresses);
  return {
    node,
    hostKeys,
    marker: answer("marker"),
    origin: answer("origin"),
    greeting: stdout.split("@@")[0] ?? "",
    hostname: answer("hostname"),
    machineId: answer("machineId"),
    system: answer("system") || "an unknown system",
    hasSudo: answer("sudo") === "yes",
    hasPython: answer("python") !== "",
    hasApt: answer("apt") !== "",
    runsKubernetes: answer("kubernetes") !== "",
    cpus: Number(answer("cpus")),
    memoryBytes: Number(/\d+/.exec(answer("memory"))?.[0]) * 1024,
    clockOffsetSeconds: Math.round(offset),
    address,
    addressIsMeant:
      stack.topology.driver !== "existing" || [declared.privateAddress, recorded?.address].includes(address),
    network,
    blocksTunnel: NO_FORWARDING.test(answer("sshd")) && (await carriesTunnel(stack, declared, address)),
    listeners: parseListeners(answer("listeners")),
    freeBytes: Number(/\d+/.exec(answer("space"))?.[0]),
    missingDisks: answer("disks").split("\n").filter(Boolean),
    vipHolder: /lladdr (\S+)/.exec(answer("vip"))?.[1] ?? "",
    isContainer: answer("container") === "yes",
    restrictsUserNamespaces: answer("userNamespaces") === "1",
  };
}

/** A sandbox's nodes will run on this machine's kernel, which can be read before they exist. */
export function checkSandboxKernel({ topology }: Stack): Verdict[] {
  if (topology.driver !== "sandbox" || !buildsImages(topology)) return [];
  if (readIfPresent(USER_NAMESPACE_FILE)?.trim() !== "1") return [];
  const [, found, remedy] = judgeUserNamespaces({ isContainer: true });
  return [{ id: "builds", status: "fail", detail: `${found}. ${remedy}` }];
}

interface SurveyOptions {
  /** If false, recorded host keys are set aside. */
  readonly pinned?: boolean;
  readonly nodes?: readonly TopologyNode[];
}

/** Reads every declared node at once, and changes nothing. */
export async function surveyHosts(
  stack: Stack,
  { pinned = true, nodes = stack.topology.nodes }: SurveyOptions = {},
): Promise<Survey> {
  const results = await Promise.all(
    nodes.map((node) =>
      surveyHost(stack, node, pinned).catch(async (error: unknown) => {
        if (!(error instanceof Unreachable)) throw error;
        const isOfSsh = stack.topology.driver === "existing" && error.message.includes(NO_SSH);
        return { node: node.name, reason: isOfSsh ? await explainSilence(stack, node, error.message) : error.message };
      }),
    ),
  );
  return {
    hosts: results.filter((result) => "hostKeys" in result),
    unreachable: results.filter((result) => "reason" in result),
  };
}
