import type { ClusterView, HostsView } from "../../model/cluster/state";
import { networkImages } from "../../model/upstream/images/cluster";
import { runPlaybook } from "../ansible/run";
import { driverOf } from "../machines/driver";
import { awaitNodes } from "./observe";
import type { Session, Work } from "./session";

/** Where the driver supplies its machines: the version to reach, and all that the cluster still runs. */
export async function fillOwnMirror({ stack, progress }: Work, view?: HostsView & Partial<ClusterView>): Promise<void> {
  const { kubernetesVersion, network } = stack.topology;
  const running = [...(view?.nodes.values() ?? [])].flatMap(
    ({ member, kubeletVersion }) => (member && kubeletVersion) || [],
  );
  const versions = [...new Set([kubernetesVersion, view?.version ?? kubernetesVersion, ...running])];
  const images = [...networkImages(network.cni, (view ?? stack).topology.ciliumVersion), ...(view?.pinnedImages ?? [])];
  await (await driverOf(stack)).mirror?.fill(stack, { versions, images }, progress);
}

/** containerd restarts under the pods, so the next node waits until this one has shown that it is back. */
export async function updatePackageSources(session: Session, view: ClusterView, node: string): Promise<void> {
  const { stack, log, progress } = session;
  progress(`bringing the packages and registries of ${node} up to date`);
  await runPlaybook(stack, "supply", { limit: [node], log });
  const wasReady = view.liveNodes.some(({ name, ready }) => name === node && ready);
  if (wasReady) await awaitNodes(session, [node], "Ready", ({ ready }) => ready);
}
