// Edits of the topology that no sequence of moves can carry out.
import { Refusal } from "../common/errors";
import { controlNodes } from "../topology/nodes";
import { refuseUnfitAdoption } from "./adopted";
import { refuseFixedChange, refuseLostFlags, refuseOtherKubeletPolicy } from "./fixed-settings";
import { carriedVip, controlMembers, namesOf, nodesWhere } from "./hosts";
import { demoted, expelled, promoted } from "./moves";
import type { ClusterView } from "./state";

/** Its members would go on dialling one node, and the new control nodes would protect nothing. */
function refuseGrowthWithoutEndpoint(view: ClusterView): void {
  const [newcomer] = nodesWhere(view, namesOf(controlNodes(view.topology)), ({ member }) => !member);
  const [host = ""] = view.endpoint.split(":");
  const isOneNode = !view.hasEndpoint || Object.entries(view.settings.addresses).flat().includes(host);
  if (!newcomer || !isOneNode) return;
  throw new Refusal(
    `${newcomer} can't join the control plane, because the cluster's endpoint is one node. First ` +
      "move kubeadm's controlPlaneEndpoint, the API's certificate and the kubelets to the balancer's address.",
  );
}

/** Its members and the user's own credentials would be left dialling an address that nothing holds. */
function refuseDroppedVip({ nodes, settings }: ClusterView): void {
  const states = [...nodes.values()];
  const dialled = states.map(({ apiAddress }) => apiAddress);
  const vip = states.map(carriedVip).find((carried) => carried && dialled.includes(carried));
  if (!vip || vip === settings.apiAddress) return;
  throw new Refusal(
    `the adopted cluster's nodes reach the API at ${vip}, and nestor can't move them off it. ` +
      `Put network.control_plane_lb back, with vip ${vip}.`,
  );
}

function refuseOnAdopted(view: ClusterView): void {
  refuseGrowthWithoutEndpoint(view);
  refuseDroppedVip(view);
  refuseUnfitAdoption(view);
  const [halfRetired] = expelled(view);
  if (halfRetired) {
    throw new Refusal(
      `${halfRetired} has left etcd, and joining again needs a reset, which nestor never runs on an adopted cluster. ` +
        "Finish its retirement, reinstall it and list it again.",
    );
  }
  const [changed] = [...promoted(view), ...demoted(view)];
  if (!changed) return;
  throw new Refusal(
    `${changed} has another role in the cluster than in the topology. Changing it needs a reset, which nestor never ` +
      "runs on an adopted cluster. Fix its roles, or retire it, reinstall it and list it again.",
  );
}

function refuseNewNetwork(view: ClusterView): void {
  const bridged = [...view.nodes.values()].some(({ podSubnet }) => podSubnet);
  const cni = view.ciliumHash !== undefined ? "cilium" : bridged ? "bridge" : undefined;
  refuseFixedChange(view.topology, { ...view, cni });
  refuseOtherKubeletPolicy(view);
  refuseLostFlags(view);
}

export function refuseUnreachableGoal(view: ClusterView): void {
  if (view.record.adopted) refuseOnAdopted(view);
  refuseNewNetwork(view);
  const wanted = namesOf(controlNodes(view.topology));
  const running = [...controlMembers(view), ...namesOf(view.liveNodes.filter(({ control }) => control))];
  if (running.some((name) => wanted.includes(name))) return;
  throw new Refusal(
    `the topology keeps none of the cluster's control nodes (${[...new Set(running)].join(", ")}). ` +
      "Add the new ones behind network.control_plane_lb and run `nestor up`; then take out the old.",
  );
}
