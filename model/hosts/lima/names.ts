import { devicePath } from "../../topology/ceph-disks";
import { NestorError } from "../../common/errors";
import type { TopologyNode } from "../../topology/types";

/** Lima's longest socket, below the VM's folder. ssh adds the suffix while it creates it. */
const LONGEST_SOCKET = "/ssh.sock.1234567890123456";
const MAX_HOSTNAME = 63;
const ID_LENGTH = 12;

export function vmPrefix(id: string): string {
  return `nestor-${id.slice(0, ID_LENGTH)}-`;
}

/** Lima refuses two separators in a row, so `a--b` is written `a_2_b`. No node's name has an underscore. */
export function vmName(id: string, node: string): string {
  return vmPrefix(id) + node.replace(/-{2,}/g, (hyphens) => `_${hyphens.length}_`);
}

export function nodeOfVm(id: string, vm: string): string {
  return vm.slice(vmPrefix(id).length).replace(/_(\d+)_/g, (_, count) => "-".repeat(Number(count)));
}

export function diskPrefix(vm: string): string {
  return `${vm}_vd`;
}

export interface VmDisk {
  /** Its name in Lima. */
  readonly name: string;
  /** Its name in the guest. */
  readonly device: string;
  readonly bytes: number;
}

/** A guest names its disks by position, from vdb on. */
export function vmDiskNames(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `vd${String.fromCharCode("b".charCodeAt(0) + index)}`);
}

/** In the order that gives each its declared letter. */
export function vmDisks(vm: string, node: TopologyNode): VmDisk[] {
  return vmDiskNames(node.disks.length).flatMap((device) => {
    const disk = node.disks.find(({ name }) => devicePath(name) === devicePath(device));
    return disk ? { name: `${vm}_${device}`, device, bytes: disk.bytes } : [];
  });
}

/** By how many characters the guest's host name would be too long, whatever the stack's id. */
export function hostnameExcess(node: string): number {
  return `lima-${vmName("0".repeat(ID_LENGTH), node)}`.length - MAX_HOSTNAME;
}

export function checkNameLength(limaHome: string, id: string, node: string, platform: string): void {
  const vm = vmName(id, node);
  const socketLimit = platform === "darwin" ? 103 : 107;
  const overSocket = new TextEncoder().encode(`${limaHome}/${vm}${LONGEST_SOCKET}`).length - socketLimit;
  if (overSocket > 0) {
    throw new NestorError(
      `The sockets in ${limaHome}/${vm} would have a path that is ${overSocket} bytes too long for this system. ` +
        `Shorten the name ${node}, or set LIMA_HOME to a shorter folder.`,
    );
  }
}

/** MAC addresses by IP address, as Lima stores them. */
export type DhcpLeases = Readonly<Record<string, string>>;

/** Any other lease of that MAC goes, or the server would pick between the two. */
export function withLease(leases: DhcpLeases, address: string, mac: string): DhcpLeases {
  return { ...Object.fromEntries(Object.entries(leases).filter(([, holder]) => holder !== mac)), [address]: mac };
}
