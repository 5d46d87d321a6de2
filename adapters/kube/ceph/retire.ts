import { CEPH_NAMESPACE as namespace } from "../../../model/topology/storage";
import type { Kubectl } from "../kubectl";
import { emptyOsds, osdsOf, purgeOsds, type Ceph } from "./osds";

const TOOLBOX = "rook-ceph-tools";

/**
 * Moves a node's data to the other hosts while its OSDs still run. What it returns removes them, and is for when the
 * node is cordoned: Rook would otherwise start them again.
 */
export async function emptyCephHost(
  kubectl: Kubectl,
  node: string,
  progress: (text: string) => void,
): Promise<() => Promise<void>> {
  const ceph: Ceph = (...args) =>
    kubectl.attempt(["exec", "-n", namespace, `deployment/${TOOLBOX}`, "--", "ceph", ...args], { timeoutSeconds: 120 });
  const osds =
    (await kubectl.get({ resource: "deployment.apps", namespace, name: TOOLBOX })) && (await osdsOf(ceph, node));
  if (!osds) return async () => undefined;
  await emptyOsds(ceph, osds, progress);
  return async () => {
    progress(`purging the OSDs of ${node}`);
    // The drain may have moved it.
    await kubectl.run(["rollout", "status", "-n", namespace, `deployment/${TOOLBOX}`], { timeoutSeconds: 300 });
    for (const osd of osds) {
      await kubectl.deleteAndWait({ resource: "deployment.apps", namespace, name: `rook-ceph-osd-${osd}` }, 300);
    }
    await purgeOsds(ceph, node, osds);
  };
}
