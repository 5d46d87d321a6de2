import { CEPH_NAMESPACE } from "../../../model/topology/storage";
import type { ClusterReader } from "../cluster-reader";

/** Pools come only once Ceph has been whole, so this tells a first mount from all that follows, on an adopted cluster too. */
export async function cephIsInUse(reader: ClusterReader): Promise<boolean> {
  return (await reader.list(["cephblockpool.ceph.rook.io"], { namespace: CEPH_NAMESPACE })).length > 0;
}
