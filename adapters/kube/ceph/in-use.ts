import type { LiveDeployment } from "../../../model/phase/live-objects";
import { CEPH_NAMESPACE } from "../../../model/topology/storage";
import type { KubeClient } from "../client";

/** Pools come only once Ceph has been whole, so this tells a first mount from all that follows, on an adopted cluster too. */
export async function cephIsInUse(client: KubeClient): Promise<boolean> {
  return (await client.list(["cephblockpool.ceph.rook.io"], { namespace: CEPH_NAMESPACE })).length > 0;
}

/** The node of each OSD. */
export async function osdHosts(client: KubeClient): Promise<string[]> {
  const osds = await client.list<LiveDeployment>(["deployment.apps"], {
    namespace: CEPH_NAMESPACE,
    selector: "app=rook-ceph-osd",
  });
  return osds.flatMap(({ spec }) => spec.template.spec?.nodeSelector?.["kubernetes.io/hostname"] ?? []);
}
