import { createServer } from "node:net";
import path from "node:path";
import ipaddr from "ipaddr.js";
import { parse } from "yaml";
import { z } from "zod";
import { NestorError } from "../../../model/common/errors";
import { parsedAs } from "../../../model/common/json";
import { SHARED_NETWORK } from "../../../model/hosts/lima/template";
import { readIfPresent, withFileLock, writeAtomically } from "../../system/files";
import { stateFolder } from "../../system/project";
import { limaHome } from "./limactl";

/** What one bench holds of what all benches share. A stopped bench keeps it. */
export interface Leases {
  /** Host ports, by what they lead to: `api/<node>` or `<address>:<port>`. */
  readonly ports: Readonly<Record<string, number>>;
  readonly vip?: string;
}

type Benches = Readonly<Record<string, Leases>>;

const fileSchema = z.object({
  benches: z.record(z.string(), z.looseObject({ ports: z.record(z.string(), z.number()), vip: z.string().optional() })),
});

const FIRST_SPARE_PORT = 16443;
const LAST_SPARE_PORT = 29999;
const FIRST_UNPRIVILEGED_PORT = 1024;
/** Lima's DHCP counts up from the bottom and keeps old leases, so VIPs count down from the top. */
const VIP_HOSTS = Array.from({ length: 50 }, (_, index) => 250 - index);

function leasesFile(): string {
  return path.join(stateFolder(), "lima-leases.json");
}

function readAll(): Benches {
  const text = readIfPresent(leasesFile());
  const benches = text === undefined ? {} : parsedAs(fileSchema, text)?.benches;
  if (benches) return benches;
  throw new NestorError(
    `${leasesFile()} is damaged. It has the ports and VIPs of your Lima benches. ` +
      "Restore it, or else remove it, then `nestor destroy` each of them and mount it again.",
  );
}

export function leasesOf(id: string): Leases {
  return readAll()[id] ?? { ports: {} };
}

function update(id: string, change: (own: Leases, all: Leases[]) => Promise<Leases | undefined>): Promise<void> {
  return withFileLock(leasesFile(), async () => {
    const all = readAll();
    const benches = { ...all, [id]: await change(leasesOf(id), Object.values(all)) };
    writeAtomically(leasesFile(), JSON.stringify({ format: 1, benches }));
  });
}

export function isPortFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}

function* candidatePorts(preferred: number): Generator<number> {
  if (preferred >= FIRST_UNPRIVILEGED_PORT) yield preferred;
  for (let port = FIRST_SPARE_PORT; port <= LAST_SPARE_PORT; port++) yield port;
}

/** The host port for `target`, for as long as the bench exists. */
export async function leasePort(id: string, target: string, preferred: number = 0): Promise<number> {
  const known = leasesOf(id).ports[target];
  if (known) return known;
  await update(id, async (own, all) => {
    if (own.ports[target]) return own;
    const taken = new Set(all.flatMap(({ ports }) => Object.values(ports)));
    for (const port of candidatePorts(preferred)) {
      if (!taken.has(port) && (await isPortFree(port))) return { ...own, ports: { ...own.ports, [target]: port } };
    }
    throw new NestorError(`No port of 127.0.0.1 is free from ${FIRST_SPARE_PORT} to ${LAST_SPARE_PORT}. Free one.`);
  });
  return leasePort(id, target);
}

/** The range of the VMs' shared network, which the operator may have changed in Lima's settings. */
export function sharedSubnet(): string {
  const settings = parse(readIfPresent(path.join(limaHome(), "_config", "networks.yaml")) ?? "") as {
    networks?: Record<string, { gateway?: string; netmask?: string }>;
  } | null;
  const { gateway = "192.168.104.1", netmask = "255.255.255.0" } = settings?.networks?.[SHARED_NETWORK] ?? {};
  const length = ipaddr.IPv4.parse(netmask).prefixLengthFromSubnetMask() ?? 24;
  return `${ipaddr.IPv4.networkAddressFromCIDR(`${gateway}/${length}`).toString()}/${length}`;
}

/** All benches are on one network, so each needs a VIP of its own. */
export function leaseVip(id: string): Promise<void> {
  return update(id, async (own, all) => {
    const addresses = VIP_HOSTS.map((host) => sharedSubnet().replace(/\d+\/\d+$/, String(host)));
    const vip = own.vip ?? addresses.find((address) => !all.some((bench) => bench.vip === address));
    if (!vip) throw new NestorError("Every VIP of Lima's shared network is taken. Destroy a bench that has one.");
    return { ...own, vip };
  });
}

export function releaseLeases(id: string): Promise<void> {
  return update(id, async () => undefined);
}
