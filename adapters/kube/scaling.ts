import type { ObjectRef } from "../../model/phase/kube-object";
import type { LiveBrick } from "../../model/phase/scaling";
import type { KubeClient } from "./client";
import type { LiveClaim, LiveDeployment } from "../../model/phase/live-objects";

/** `undefined` if its Deployment is not on the cluster. */
export async function readBrick(client: KubeClient, ref: ObjectRef): Promise<LiveBrick | undefined> {
  const deployment = await client.get<LiveDeployment>(ref);
  if (!deployment) return undefined;
  const { metadata, spec } = deployment;
  const names = (spec?.template?.spec?.volumes ?? []).flatMap(
    (volume) => volume.persistentVolumeClaim?.claimName ?? [],
  );
  const claims = await Promise.all(
    names.map((name) => client.get<LiveClaim>({ ...ref, resource: "persistentvolumeclaim", name })),
  );
  return {
    name: ref.name,
    replicas: spec?.replicas ?? 1,
    managedByArgo:
      metadata.labels?.["app.kubernetes.io/managed-by"] === "argocd" ||
      metadata.annotations?.["argocd.argoproj.io/tracking-id"] !== undefined,
    // A claim that can't be read is not known to be shared.
    exclusiveClaim: names.find((_, index) => !claims[index]?.spec?.accessModes?.includes("ReadWriteMany")),
  };
}

export function setReplicas(client: KubeClient, ref: ObjectRef, replicas: number): Promise<void> {
  return client.patch(ref, { spec: { replicas } }, "scale");
}
