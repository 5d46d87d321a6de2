import { networkInterfaces } from "node:os";
import { NestorError } from "../../../model/common/errors";
import { overlaps, PREFIX_LENGTH, reservedAddress } from "../../../model/hosts/sandbox-subnet";
import { attempt, run } from "../../system/process";
import { hostRoutes } from "./addresses";
import type { Sandbox } from "./places";

/*
 * operator ── veth ── [ uplink · router · bridge ] ── veth ── each node
 *
 * The operator's machine is not on the bridge. The sandbox's namespace routes between the two, and knows no route but
 * the nodes' subnet and the operator's one address. So no packet for elsewhere reaches the host, whether it forwards
 * or not, and no firewall rule is needed.
 */

const ROUTER_SETTINGS = [
  "net.ipv4.ip_forward=1",
  // Drops what claims to come from elsewhere, in both directions.
  "net.ipv4.conf.all.rp_filter=1",
  "net.ipv4.conf.default.rp_filter=1",
  // The dead end answers at once, so that a name lookup fails instead of hanging.
  "net.ipv4.icmp_ratelimit=0",
];

const BATCH = ["-batch", "-"];

function script(lines: readonly string[]): { input: string } {
  return { input: `${lines.join("\n")}\n` };
}

function inRouter(sandbox: Sandbox, ...lines: string[]): Promise<string> {
  return run("ip", ["-netns", sandbox.namespace, ...BATCH], script(lines));
}

async function routerCan(sandbox: Sandbox, ...args: string[]): Promise<boolean> {
  return (await attempt("ip", ["-netns", sandbox.namespace, ...args])).exitCode === 0;
}

/** Fixed, so that the neighbours' ARP entries survive a restart. */
function hardwareAddress(address: string): string {
  return ["02", "6e", ...address.split(".").map((byte) => Number(byte).toString(16).padStart(2, "0"))].join(":");
}

/** False after a reboot, and for a caller in another network namespace than the last one. */
export function isLinked(sandbox: Sandbox): boolean {
  return networkInterfaces()[sandbox.link]?.some(({ family }) => family === "IPv4") ?? false;
}

async function ensureRouter(sandbox: Sandbox, subnet: string): Promise<void> {
  const gateway = reservedAddress(subnet, "gateway");
  if (!(await routerCan(sandbox, "link", "show", "dev", "nodes"))) {
    // A reboot can leave the namespace's name with nothing behind it.
    await attempt("ip", ["netns", "delete", sandbox.namespace]);
    await run("ip", ["netns", "add", sandbox.namespace]);
    await run("ip", ["netns", "exec", sandbox.namespace, "sysctl", "-qw", ...ROUTER_SETTINGS]);
    await inRouter(
      sandbox,
      "link set dev lo up",
      `link add name nodes address ${hardwareAddress(gateway)} type bridge`,
    );
  }
  await inRouter(sandbox, `address replace ${gateway}/${PREFIX_LENGTH} dev nodes`, "link set dev nodes up");
}

async function link(sandbox: Sandbox, subnet: string): Promise<void> {
  const [gateway, operator] = [reservedAddress(subnet, "gateway"), reservedAddress(subnet, "operator")];
  await routerCan(sandbox, "link", "delete", "dev", "uplink");
  const clash = (await hostRoutes()).find((range) => overlaps(subnet, range));
  if (clash) {
    throw new NestorError(
      `The sandbox's nodes are on ${subnet}, which this machine's route to ${clash} now overlaps. ` +
        "Remove that route, or destroy the bench and mount it again.",
    );
  }
  await run("ip", ["link", "add", sandbox.link, "type", "veth", "peer", "name", "uplink", "netns", sandbox.namespace]);
  await inRouter(sandbox, "link set dev uplink up", `route add ${operator}/32 dev uplink src ${gateway}`);
  const ours = [
    `link set dev ${sandbox.link} up`,
    `address add ${operator}/32 dev ${sandbox.link}`,
    `route add ${subnet} via ${gateway} dev ${sandbox.link} onlink`,
  ];
  await run("ip", BATCH, script(ours));
}

/** Makes whatever is missing of the bridge and of this machine's link to it. */
export async function ensureNetwork(sandbox: Sandbox, subnet: string): Promise<void> {
  if (isLinked(sandbox) && (await hostRoutes()).includes(subnet)) return;
  await ensureRouter(sandbox, subnet);
  await link(sandbox, subnet);
}

/** Gives `eth0` to the network namespace of the process `pid`. */
export async function plugNode(sandbox: Sandbox, subnet: string, address: string, pid: number): Promise<void> {
  const gateway = reservedAddress(subnet, "gateway");
  const port = `node${address.split(".").at(-1)}`;
  // The kernel takes its time to clear a stopped node's namespace.
  await routerCan(sandbox, "link", "delete", "dev", port);
  await inRouter(
    sandbox,
    `link add name ${port} type veth peer name eth0 address ${hardwareAddress(address)} netns ${pid}`,
    `link set dev ${port} master nodes up`,
    `neighbour flush to ${address}`,
  );
  const inside = [
    "link set dev lo up",
    `address add ${address}/${PREFIX_LENGTH} dev eth0`,
    "link set dev eth0 up",
    `route add default via ${gateway}`,
    `route add ${reservedAddress(subnet, "operator")}/32 via ${gateway}`,
  ];
  await run("nsenter", ["--target", String(pid), "--net", "ip", ...BATCH], script(inside));
}

export async function removeNetwork(sandbox: Sandbox): Promise<void> {
  // Deleting the link takes our route away at once; the namespace alone would do it a moment later.
  await routerCan(sandbox, "link", "delete", "dev", "uplink");
  const { exitCode, stderr } = await attempt("ip", ["netns", "delete", sandbox.namespace], { env: { LC_ALL: "C" } });
  if (exitCode !== 0 && !stderr.includes("No such file")) throw new NestorError(`ip failed: ${stderr}`);
}
