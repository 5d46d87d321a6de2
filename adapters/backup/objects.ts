// Objects of a restored etcd whose controllers can't be counted on, since what they stood for is gone.
import { refOf, type KubeObject } from "../../model/phase/kube-object";
import type { LiveMetadata } from "../../model/phase/live-objects";
import type { KubeClient } from "../kube/client";
import { unlessNotFound } from "../kube/connection";

export type Stored = Pick<KubeObject, "apiVersion" | "kind"> & {
  readonly metadata: LiveMetadata;
  readonly spec?: object;
};

/** At once, and with no finalizer run. */
export async function discard(client: KubeClient, object: Stored): Promise<void> {
  const ref = refOf(object);
  const release = (): Promise<unknown> => client.patch(ref, { metadata: { finalizers: null } }).catch(unlessNotFound);
  // Before, so that no controller acts on the deletion, and after, since one may have put its finalizer back.
  if (object.metadata.finalizers) await release();
  await client.delete(ref, { gracePeriodSeconds: 0 });
  const left = await client.get<Stored>(ref, { metadataOnly: true });
  if (left?.metadata.deletionTimestamp) await release();
}

/** What makes the same object anew. */
export function asNew({ apiVersion, kind, metadata, spec }: Stored): Stored & KubeObject {
  const { namespace, name, labels, annotations, ownerReferences } = metadata;
  return { apiVersion, kind, metadata: { namespace, name, labels, annotations, ownerReferences }, spec };
}
