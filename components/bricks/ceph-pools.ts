import { CEPH_NAMESPACE } from "../../model/topology/storage";

export const CEPH_API = "ceph.rook.io/v1";
export const RBD_DRIVER = `${CEPH_NAMESPACE}.rbd.csi.ceph.com`;

/** Both layouts survive the loss of one host. */
export const REPLICATED = { failureDomain: "host", replicated: { size: 3, requireSafeReplicaSize: true } };
export const ERASURE_CODED = { failureDomain: "host", erasureCoded: { dataChunks: 2, codingChunks: 1 } };

/** The class parameters that tell a CSI driver which of Rook's Secrets serves one operation. */
export function csiSecret(operation: string, secret: string): Record<string, string> {
  const prefix = `csi.storage.k8s.io/${operation}-secret`;
  return { [`${prefix}-name`]: secret, [`${prefix}-namespace`]: CEPH_NAMESPACE };
}
