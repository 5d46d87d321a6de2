// One daemon carries the shared network of all VMs. It saves its DHCP leases only when the last VM stops cleanly, and
// without them it hands out addresses in boot order.
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { json } from "node:stream/consumers";
import { z } from "zod";
import { nodeOfVm, vmName, withLease, type DhcpLeases } from "../../../model/hosts/lima/names";
import { SHARED_NETWORK } from "../../../model/hosts/lima/template";
import { NestorError } from "../../../model/common/errors";
import { readIfPresent, writeAtomically } from "../../system/files";
import { readRecord } from "../../stack/identity-record";
import type { Stack } from "../../stack";
import { limaHome } from "./limactl";

const leasesSchema = z.record(z.string(), z.string());

function networkFile(name: string): string {
  return path.join(limaHome(), "_networks", SHARED_NETWORK, name);
}

function savedLeases(): DhcpLeases {
  const text = readIfPresent(networkFile("leases.json")) ?? "{}";
  try {
    return leasesSchema.parse(JSON.parse(text));
  } catch {
    // Lima writes it in place, so a crash can cut it short. Lima then starts no VM until it is replaced.
    return {};
  }
}

function save(leases: DhcpLeases): void {
  writeAtomically(networkFile("leases.json"), JSON.stringify(leases), 0o644);
}

/** `undefined` when the daemon does not answer. */
function liveLeases(): Promise<DhcpLeases | undefined> {
  const socketPath = networkFile(`${SHARED_NETWORK}_ep.sock`);
  const request = { socketPath, path: "/services/dhcp/leases", agent: false, signal: AbortSignal.timeout(10_000) };
  return new Promise<http.IncomingMessage>((resolve, reject) => http.get(request, resolve).on("error", reject))
    .then(async (response) => leasesSchema.parse(await json(response)))
    .catch(() => undefined);
}

/** No limactl command tells it. It is on the cloud-init disc of a VM that has been started. */
function macOf(vm: string): string | undefined {
  const disc = path.join(limaHome(), vm, "cidata.iso");
  const text = fs.existsSync(disc) ? fs.readFileSync(disc, "latin1") : "";
  return /macaddress: '([0-9a-f:]{17})'/.exec(text)?.[1];
}

/** Has the daemon's next start give each of the stack's VMs its recorded address. Needs Lima's lock. */
export function restoreAddresses(stack: Stack, id: string): void {
  let leases = savedLeases();
  for (const [node, { address }] of Object.entries(readRecord(stack)?.hosts ?? {})) {
    const mac = macOf(vmName(id, node));
    if (mac) leases = withLease(leases, address, mac);
  }
  save(leases);
}

/** Saves the addresses in use now, so that they outlive a crash whichever VM is started first. Needs Lima's lock. */
export async function saveAddresses(stack: Stack, id: string): Promise<void> {
  const live = await liveLeases();
  if (live) save(live);
  restoreAddresses(stack, id);
}

/** A daemon that was already running has not read what `restoreAddresses` wrote. */
export async function requireRecordedAddress(stack: Stack, id: string, vm: string): Promise<void> {
  const record = readRecord(stack);
  const node = nodeOfVm(id, vm);
  const recorded = record?.fingerprint && record.hosts[node]?.address;
  if (!recorded) return;
  const mac = macOf(vm);
  const given = Object.entries((await liveLeases()) ?? {}).find(([, holder]) => holder === mac)?.[0];
  if (!given || given === recorded) return;
  throw new NestorError(
    `Lima gave ${node} the address ${given}, and the cluster knows it as ${recorded}. Stop every Lima VM with ` +
      `\`limactl stop\`, then run \`nestor up -s ${stack.name}\` before you start another.`,
  );
}
