import type { Network } from "../topology/types";

export interface Listener {
  readonly port: number;
  /** Empty where the host does not tell. */
  readonly program: string;
}

const KUBELET = [10248, 10250];
const CONTROL_PLANE = [2379, 2380, 2381, 6443, 10257, 10259];
const POD_NETWORK = { bridge: [10249, 10256, 20244], cilium: [4240, 9234, 9879] };

/** From what `ss -Hltnp` prints. */
export function parseListeners(printed: string): Listener[] {
  return [...printed.matchAll(/^LISTEN +\d+ +\d+ +\S+:(\d+) +\S+(?: +users:\(\("([^"]*)")?/gm)].map(
    ([, port, program = ""]) => ({ port: Number(port), program }),
  );
}

/** One line for each TCP port that the node will need, and that something else has. */
export function takenPorts(listeners: readonly Listener[], control: boolean, cni: Network["cni"]): string[] {
  return [...(control ? CONTROL_PLANE : []), ...KUBELET, ...POD_NETWORK[cni]].flatMap((port) => {
    const holder = listeners.find((listener) => listener.port === port);
    return holder ? `port ${port} is taken${holder.program && ` by ${holder.program}`}` : [];
  });
}
