import type { LiveDeployment } from "../../../model/phase/live-objects";
import { CEPH_NAMESPACE } from "../../../model/topology/storage";
import type { ClusterReader } from "../cluster-reader";

/** Pools come only once Ceph has been whole, so this tells a first mount from all that follows, on an adopted cluster too. */
export async function cephIsInUse(reader: ClusterReader): Promise<boolean> {
  return (await reader.list(["cephblockpool.ceph.rook.io"], { namespace: CEPH_NAMESPACE })).length > 0;
}

/** The node of each OSD. */
export async function osdHosts(reader: ClusterReader): Promise<string[]> {
  const osds = await reader.list<LiveDeployment>(["deployment.apps"], {
    namespace: CEPH_NAMESPACE,
    selector: "app=rook-ceph-osd",
  });
  return osds.flatMap(({ spec }) => spec.template.spec?.nodeSelector?.["kubernetes.io/hostname"] ?? []);
}
