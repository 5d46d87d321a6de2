// Changes that nestor could make, and makes only when the file asks for them outright.
import { Refusal } from "../common/errors";
import { isDisposable } from "../topology/destruction";
import { carriedVip } from "./hosts";
import { demoted, promoted } from "./moves";
import type { ClusterView } from "./state";

/** One mistyped role would reset a server. */
export function refuseRoleChange(view: ClusterView): void {
  const [node] = [...promoted(view), ...demoted(view)];
  if (!node || isDisposable(view.topology)) return;
  throw new Refusal(
    `${node} has another role in the cluster than in the topology, and changing it resets the node. If that is ` +
      "meant, give it its former roles and `retire: true`, and run `nestor up`; then list it with the new ones.",
  );
}

/** keepalived drops the one address as it takes the other, while every node still dials the first. */
export function refuseMovedVip({ nodes, settings }: ClusterView): void {
  const states = [...nodes.values()];
  const vip = states.map(carriedVip).find((held) => held && states.some(({ apiAddress }) => apiAddress === held));
  if (!vip || !settings.keepalived || settings.keepalived.vip === vip) return;
  throw new Refusal(
    `network.control_plane_lb.vip can't go from ${vip} to ${settings.keepalived.vip}: the API would be away until ` +
      "every node had followed. Set it back. To move it, go by way of a balancer of your own, with `mode: external`.",
  );
}
