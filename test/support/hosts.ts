import { randomBytes } from "node:crypto";
import { run } from "../../adapters/system/process";
import {
  removeMachine,
  removeSandbox,
  prepareSandbox,
  startMachine,
  stopMachine,
} from "../../adapters/machines/sandbox/machines";
import { containerState, runc } from "../../adapters/machines/sandbox/container";
import { NODE_USER } from "../../adapters/machines/sandbox/node-files";
import { sandboxOf } from "../../adapters/machines/sandbox/places";
import { reservedAddress } from "../../model/hosts/sandbox-subnet";
import type { Disk } from "../../model/topology/types";
import { gather, linkInto } from "../../adapters/upstream/mirror/fill";
import { ensureMirrorRuns, mirrorFolder, mirrorUrl } from "../../adapters/machines/sandbox/mirror";
import { ensureNodeImage } from "../../adapters/machines/sandbox/node-image";
import { networkImages } from "../../model/upstream/images/cluster";
import { PREBUILT_MINOR, resolveVersion } from "../../model/topology/versions";
import { ensureDebian } from "../../adapters/machines/sandbox/debian";
import { allFinished } from "../../adapters/toolchain/cache";

export interface HostsOptions {
  /** Makes `hosts` reachable only from the others, such as `bastion`. */
  readonly behindBastion?: { readonly hosts: readonly string[]; readonly bastion: string };
  /** With sshd and sudo alone, in place of the nodes' packages. */
  readonly bare?: boolean;
  /** Other root filesystems, by host. */
  readonly roots?: Readonly<Record<string, string>>;
  readonly disks?: Readonly<Record<string, readonly Disk[]>>;
}

export interface Hosts {
  readonly addresses: Readonly<Record<string, string>>;
  /** Has passwordless sudo. */
  readonly user: string;
  /** The path of the private key. */
  readonly key: string;
  /** `user@address`, when a host is behind one. */
  readonly bastion?: string;
  /** This machine's, on the hosts' network. */
  readonly ownAddress: string;
  /** A free address on the hosts' network, for a VIP. */
  readonly spareAddress: string;
  /** The network namespace of their router, which has no way out. */
  readonly router: string;
  /** Starts a mirror for them, with the bridge's images and these. Returns what a topology needs to use it. */
  supply(
    images?: readonly string[],
    versions?: readonly string[],
    wheels?: readonly (readonly string[])[],
  ): Promise<object>;
  /** The folder that their mirror serves. */
  readonly mirrorFolder: string;
  /** The id of a host's first process. */
  pidOf(host: string): Promise<number>;
  /** Runs a command as root without SSH, as on a console. Returns its stdout. */
  exec(host: string, command: readonly string[]): Promise<string>;
  powerOff(host: string): Promise<void>;
  powerOn(host: string): Promise<void>;
  /** Stops or resumes every process of a host, which keeps its address. */
  freeze(host: string, isFrozen: boolean): Promise<unknown>;
  /** A new disk, with new host keys, at the same address. */
  reinstall(host: string): Promise<void>;
  /** Removes the hosts and their network. */
  stop(): Promise<void>;
}

const DEFAULT_CLUSTER_RANGES = ["10.244.0.0/16", "10.96.0.0/12"];
const MEMORY_BYTES = 8 * 2 ** 30;

/** Starts sandbox nodes that no stack knows, as the servers of an `existing` driver. A count names them host1, host2… */
export async function startHosts(which: number | readonly string[], options: HostsOptions = {}): Promise<Hosts> {
  const names = typeof which === "number" ? Array.from({ length: which }, (_, index) => `host${index + 1}`) : which;
  const sandbox = sandboxOf(randomBytes(8).toString("hex"));
  const progress = () => undefined;
  const version = resolveVersion(PREBUILT_MINOR, "bundle");
  const root = async () => (options.bare ? (await ensureDebian(progress)).root : ensureNodeImage(version, progress));
  const stop = (): Promise<void> => removeSandbox(sandbox);
  try {
    const network = await prepareSandbox(sandbox, names, DEFAULT_CLUSTER_RANGES);
    const { behindBastion, disks } = options;
    const barrier = (action: string, host: string): Promise<string> =>
      run("ip", ["-netns", sandbox.namespace, "rule", action, "iif", "uplink", "to", network.nodes[host]!, "prohibit"]);
    const start = (name: string): Promise<void> =>
      startMachine(
        sandbox,
        { name, memoryBytes: MEMORY_BYTES, disks: disks?.[name] ?? [] },
        network,
        async () => options.roots?.[name] ?? root(),
      );

    await allFinished(names.map(start));
    for (const host of behindBastion?.hosts ?? []) await barrier("add", host);
    return {
      addresses: network.nodes,
      user: NODE_USER.name,
      key: sandbox.clientKey,
      bastion: behindBastion && `${NODE_USER.name}@${network.nodes[behindBastion.bastion]}`,
      ownAddress: reservedAddress(network.subnet, "operator"),
      spareAddress: reservedAddress(network.subnet, "virtual"),
      router: sandbox.namespace,
      async supply(images = [], versions = [version], wheels = []) {
        const { pieces } = await gather(
          { versions, images: [...networkImages("bridge"), ...images], wheels },
          { progress },
        );
        linkInto(mirrorFolder(sandbox), pieces);
        await ensureMirrorRuns(sandbox, network.subnet);
        return { machines: { supply: "bundle" }, site: { mirror: mirrorUrl(network.subnet), stand_ins: true } };
      },
      mirrorFolder: mirrorFolder(sandbox),
      pidOf: async (host) => (await containerState(sandbox, host))!.pid,
      exec: (host, command) => runc(sandbox, host, ["exec"], ...command),
      powerOff: (host) => stopMachine(sandbox, host),
      freeze: (host, isFrozen) => runc(sandbox, host, [isFrozen ? "pause" : "resume"]),
      async powerOn(host) {
        const hidden = behindBastion?.hosts.includes(host);
        if (hidden) await barrier("delete", host);
        await start(host);
        if (hidden) await barrier("add", host);
      },
      reinstall: (host) => removeMachine(sandbox, host).then(() => start(host)),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
