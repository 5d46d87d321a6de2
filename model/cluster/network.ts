import { namesOf, nodesWhere } from "./hosts";
import type { ClusterView } from "./state";

/** On the pods that dial the API by its name, which they resolve once, when they start. */
export const API_ADDRESS_ANNOTATION = "nestor/api-address";
/** On the network's DaemonSet: a digest of the settings that it was last given whole. */
export const HASH_ANNOTATION = "nestor/settings";

const KEEPER = "nestor-routes";

function table(rows: readonly (readonly [string, string])[]): string {
  return rows
    .map((row) => `${row.join(" ")}\n`)
    .sort()
    .join("");
}

/** Members on which nothing would put back a route that the host removes. */
export function membersWithUnkeptRoutes(view: ClusterView): string[] {
  if (view.settings.cni !== "bridge" || view.foreignNetwork) return [];
  return nodesWhere(view, namesOf(view.topology.nodes), ({ member, running }) => member && !running.includes(KEEPER));
}

function portAddressesOf({ settings: { addresses, portsVip } }: ClusterView, node: string): string {
  return [addresses[node], portsVip].filter(Boolean).join();
}

/** Members whose node ports and host ports answer on other addresses than they should. */
export function membersWithStrayPorts(view: ClusterView): string[] {
  if (view.settings.cni !== "bridge" || view.foreignNetwork) return [];
  const declared = namesOf(view.topology.nodes);
  return nodesWhere(view, declared, (node, name) => node.member && node.portAddresses !== portAddressesOf(view, name));
}

/** The table that cni.sh takes, for each member whose bridge or routes are not that table. */
export function outdatedBridgeTables(view: ClusterView): Record<string, string> {
  const routed = view.liveNodes.flatMap(({ name, address, podSubnet }) =>
    podSubnet ? { name, address, podSubnet } : [],
  );
  const local = (node: string): string => `local ${portAddressesOf(view, node)}`;
  const wanted = (node: string): string =>
    table(routed.map(({ name, address, podSubnet }) => [podSubnet, name === node ? local(node) : address]));
  const outdated = nodesWhere(view, namesOf(routed), (state, name) => {
    const { member, podSubnet, podMtu, routes, running, portAddresses } = state;
    const actual = table([...Object.entries(routes), [podSubnet, `local ${portAddresses}`]]);
    const hasMtu = podMtu === (view.settings.tuning.mtu ?? 0);
    const isRunning = ["nestor-bridge", KEEPER].every((unit) => running.includes(unit));
    return member && (actual !== wanted(name) || !hasMtu || !isRunning);
  });
  const declared = namesOf(view.topology.nodes);
  return Object.fromEntries(outdated.filter((name) => declared.includes(name)).map((name) => [name, wanted(name)]));
}
