import { namesOf, nodesWhere } from "./hosts";
import type { ClusterView } from "./state";

/** On the pods that dial the API by its name, which they resolve once, when they start. */
export const API_ADDRESS_ANNOTATION = "nestor/api-address";
/** On the network's DaemonSet: a digest of the settings that it was last given whole. */
export const STAMP_ANNOTATION = "nestor/settings";

const KEEPER = "nestor-routes";

function table(rows: readonly (readonly [string, string])[]): string {
  return rows
    .map((row) => `${row.join(" ")}\n`)
    .sort()
    .join("");
}

/** Members on which nothing would put back a route that the host removes. */
export function membersWithUnkeptRoutes(view: ClusterView): string[] {
  if (view.settings.cni !== "bridge" || view.record.adopted) return [];
  return nodesWhere(view, namesOf(view.topology.nodes), ({ member, running }) => member && !running.includes(KEEPER));
}

/** The table that cni.sh takes, for each member whose bridge or routes are not that table. */
export function outdatedBridgeTables(view: ClusterView): Record<string, string> {
  const routed = view.liveNodes.flatMap(({ name, address, podSubnet }) =>
    podSubnet ? { name, address, podSubnet } : [],
  );
  const wanted = (node: string): string =>
    table(routed.map(({ name, address, podSubnet }) => [podSubnet, name === node ? "local" : address]));
  const outdated = nodesWhere(view, namesOf(routed), ({ member, podSubnet, podMtu, routes, running }, name) => {
    const actual = table([...Object.entries(routes), [podSubnet, "local"]]);
    const hasMtu = podMtu === (view.settings.tuning.mtu ?? 0);
    const isRunning = ["nestor-bridge", KEEPER].every((unit) => running.includes(unit));
    return member && (actual !== wanted(name) || !hasMtu || !isRunning);
  });
  const declared = namesOf(view.topology.nodes);
  return Object.fromEntries(outdated.filter((name) => declared.includes(name)).map((name) => [name, wanted(name)]));
}
