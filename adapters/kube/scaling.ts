import type { ObjectRef } from "../../model/phase/kube-object";
import type { LiveBrick } from "../../model/phase/scaling";
import type { ClusterReader } from "./cluster-reader";
import type { Kubectl } from "./kubectl";
import type { LiveClaim, LiveDeployment } from "../../model/phase/live-objects";

/** `undefined` if its Deployment is not on the cluster. */
export async function readBrick(reader: ClusterReader, ref: ObjectRef): Promise<LiveBrick | undefined> {
  const deployment = await reader.get<LiveDeployment>(ref);
  if (!deployment) return undefined;
  const { metadata, spec } = deployment;
  const names = (spec?.template?.spec?.volumes ?? []).flatMap(
    (volume) => volume.persistentVolumeClaim?.claimName ?? [],
  );
  const claims = await Promise.all(
    names.map((name) => reader.get<LiveClaim>({ ...ref, resource: "persistentvolumeclaim", name })),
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

export async function setReplicas(
  kubectl: Kubectl,
  { resource, namespace = "", name }: ObjectRef,
  replicas: number,
): Promise<void> {
  await kubectl.run(["scale", `${resource}/${name}`, "-n", namespace, `--replicas=${replicas}`], {
    timeoutSeconds: 30,
  });
}
