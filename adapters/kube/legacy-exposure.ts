// The Gateways, routes and address pools that earlier releases of univ-lehavre/cluster made, and that nothing uses any more.
import { messageOf, NestorError, Unreachable } from "../../model/common/errors";
import type { Leftover } from "../../model/hosts/identity";
import { describeRef, PHASE_LABEL, resourceNameOf, type KubeObject } from "../../model/phase/kube-object";
import type { KubeClient } from "./client";

type Live = KubeObject & { readonly metadata: { readonly uid: string } };

const INTERFACES = [
  ...["dagster/dagster", "gitea/gitea", "mail/mailpit", "marquez/marquez"],
  ...["mlflow/mlflow", "monitoring/grafana", "portal/portal"],
];

/** Their names, in the order of removal: what uses an address goes before what hands it out. */
const ORIGINALS: Readonly<Record<string, readonly string[]>> = {
  "httproute.gateway.networking.k8s.io": [...INTERFACES, "argocd/argocd-server"],
  "gateway.gateway.networking.k8s.io": [...INTERFACES, "argocd/argocd", "default/test-http"],
  "ciliuml2announcementpolicy.cilium.io": ["default-l2"],
  "ciliumloadbalancerippool.cilium.io": ["default-pool"],
};

const DELETE_TIMEOUT_SECONDS = 60;

/** For `stack adopt`. One that a phase has taken over is that phase's. */
export async function findLeftovers(client: KubeClient): Promise<Leftover[]> {
  const found = Object.entries(ORIGINALS).map(async ([resource, names]) =>
    (await client.list<Live>(resource))
      .filter((object) => names.includes(resourceNameOf(object)) && !object.metadata.labels?.[PHASE_LABEL])
      .map(({ metadata: { namespace, name, uid } }) => ({ resource, namespace, name, uid })),
  );
  return (await Promise.all(found)).flat();
}

/** Those of `listed` that are still there. An object made since under the same name is another. */
export async function remainingLeftovers(client: KubeClient, listed: readonly Leftover[]): Promise<Leftover[]> {
  return (await findLeftovers(client)).filter(({ uid }) => listed.some((leftover) => leftover.uid === uid));
}

async function remove(client: KubeClient, leftover: Leftover): Promise<void> {
  const { uid } = leftover;
  const live = await client.get<Live>(leftover);
  if (live?.metadata.uid !== uid || live.metadata.labels?.[PHASE_LABEL]) return;
  await client.deleteAndWait(leftover, DELETE_TIMEOUT_SECONDS, { preconditions: { uid } });
}

/** Their CRDs stay. */
export async function removeLeftovers(client: KubeClient, leftovers: readonly Leftover[]): Promise<void> {
  for (const leftover of leftovers) {
    await remove(client, leftover).catch((error: unknown) => {
      if (error instanceof Unreachable) throw error;
      throw new NestorError(
        `The leftover ${describeRef(leftover)} was not removed (${messageOf(error)}). ` +
          "If a finalizer holds it and its controller is gone, clear the finalizer and run `nestor up` again.",
      );
    });
  }
}
