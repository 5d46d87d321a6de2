import type { HostAddress } from "../../model/hosts/host-network";
import type { SshSettings, TopologyNode } from "../../model/topology/types";
import type { Needs } from "../upstream/mirror/fill";
import type { Stack } from "../stack";

export interface Machine {
  readonly node: string;
  /** An unreachable machine runs, but this one has lost its link to it. `start` restores that. */
  readonly status: "running" | "unreachable" | "stopped" | "broken";
}

export interface SshRoute extends SshSettings {
  readonly host: string;
  /** Used in place of the operator's SSH configuration. */
  readonly configFile?: string;
}

export interface HostAndPort {
  readonly host: string;
  readonly port: number;
}

/** Creates and removes a bench's machines. Machines are found by the stack's id, so they are provably its own. */
export interface Provisioner {
  /** Where this shell looks for the machines of the stack with that id, and the variable that decides it. */
  whereabouts(id: string): { readonly folder: string; readonly variable: string };
  /** The machines that exist, declared or not. Read-only. */
  list(stack: Stack): Promise<Machine[]>;
  /** Sets up what the machines share, such as their network. Safe to repeat. */
  prepare(stack: Stack): Promise<void>;
  /** Creates the machine if it is absent and starts it if it is stopped. Safe to repeat, also after a kill. */
  start(stack: Stack, node: TopologyNode): Promise<void>;
  stop(stack: Stack, node: string): Promise<void>;
  remove(stack: Stack, node: string): Promise<void>;
  /** Removes every machine and all that they share. Succeeds when they are already gone. */
  removeAll(stack: Stack): Promise<void>;
}

/** For machines that can reach nothing else. It takes the place of the topology's `site`. */
export interface OwnMirror {
  url(stack: Stack): string | undefined;
  /** Makes it run, and hold these too. */
  fill(stack: Stack, needs: Needs, progress: (text: string) => void): Promise<void>;
}

/** All that differs between Lima VMs, sandbox containers and existing servers. Each ends at hosts that answer SSH. */
export interface Driver {
  /** Absent where the machines are not ours to create. */
  readonly provisioner?: Provisioner;
  readonly mirror?: OwnMirror;
  /** Throws `Unreachable` when the machine is known not to be there. */
  sshRoute(stack: Stack, node: string): Promise<SshRoute>;
  /** Picks the node's address in the cluster among the IPv4 addresses that it reports, default route first. */
  clusterAddress(
    stack: Stack,
    node: string,
    reported: readonly string[],
    devices?: readonly HostAddress[],
  ): Promise<string>;
  /** The control plane's VIP, when the topology has a balancer. */
  virtualAddress(stack: Stack): Promise<string | undefined>;
  /**
   * Where this machine reaches a port of an address in the cluster's network (a node's, or the VIP).
   * Servers' addresses come back as they are: `hiddenHostOf` says which of them need the tunnel.
   */
  reach(stack: Stack, target: HostAndPort): Promise<HostAndPort>;
  /** Where `reach` would forward a port to, for a driver that forwards them all. It opens nothing. */
  forwardOf?(stack: Stack, target: HostAndPort): Promise<HostAndPort>;
  /** Brings back the ways to the API that have ended. What stays down is reported by whoever dials it. */
  reconnect?(stack: Stack): Promise<void>;
}
