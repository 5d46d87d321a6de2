import { namesOf, nodesWhere } from "./hosts";
import type { ClusterView } from "./state";

/** On the pods that dial the API by its name, which they resolve once, when they start. */
export const API_ADDRESS_ANNOTATION = "nestor/api-address";
/** On the network's DaemonSet: a digest of the settings that it was last given whole. */
export const STAMP_ANNOTATION = "nestor/settings";

function table(rows: readonly (readonly [string, string])[]): string {
  return rows
    .map((row) => `${row.join(" ")}\n`)
    .sort()
    .join("");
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
    return member && (actual !== wanted(name) || !hasMtu || !running.includes("nestor-bridge"));
  });
  const declared = namesOf(view.topology.nodes);
  return Object.fromEntries(outdated.filter((name) => declared.includes(name)).map((name) => [name, wanted(name)]));
}
