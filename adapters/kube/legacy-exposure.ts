// The Gateways, routes, address pools and Promtail that univ-lehavre/cluster made, and that nothing uses any more.
import { messageOf, NestorError, Unreachable } from "../../model/common/errors";
import type { Leftover } from "../../model/hosts/identity";
import {
  describeRef,
  PHASE_LABEL,
  resourceNameOf,
  type KubeObject,
  type ObjectRef,
} from "../../model/phase/kube-object";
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

const inMonitoring = (resource: string, name: string): ObjectRef => ({ resource, namespace: "monitoring", name });

const PROMTAIL: readonly ObjectRef[] = [
  ...["daemonset.apps", "secret", "serviceaccount"].map((resource) => inMonitoring(resource, "promtail")),
  ...["clusterrolebinding", "clusterrole"].map((kind) => ({
    resource: `${kind}.rbac.authorization.k8s.io`,
    name: "promtail",
  })),
];

/** Until the log shipper is ready on every node, Promtail is still needed. */
async function isPromtailReplaced(client: KubeClient): Promise<boolean> {
  type DaemonSet = Live & { readonly status?: { desiredNumberScheduled?: number; numberReady?: number } };
  const { status } = (await client.get<DaemonSet>(inMonitoring("daemonset.apps", "log-shipper"))) ?? {};
  return Boolean(status?.numberReady) && status?.numberReady === status?.desiredNumberScheduled;
}

const DELETE_TIMEOUT_SECONDS = 60;

/** For `stack adopt`. One that a phase has taken over is that phase's. */
export async function findLeftovers(client: KubeClient): Promise<Leftover[]> {
  const found = Object.entries(ORIGINALS).map(async ([resource, names]) =>
    (await client.list<Live>(resource))
      .filter((object) => names.includes(resourceNameOf(object)) && !object.metadata.labels?.[PHASE_LABEL])
      .map(({ metadata: { namespace, name, uid } }) => ({ resource, namespace, name, uid })),
  );
  const ofPromtail = PROMTAIL.map(async (ref) => {
    const live = await client.get<Live>(ref);
    return live && !live.metadata.labels?.[PHASE_LABEL] ? [{ ...ref, uid: live.metadata.uid }] : [];
  });
  return (await Promise.all([...found, ...ofPromtail])).flat();
}

/** Those of `listed` that are still there. An object made since under the same name is another. */
export async function remainingLeftovers(client: KubeClient, listed: readonly Leftover[]): Promise<Leftover[]> {
  const left = (await findLeftovers(client)).filter(({ uid }) => listed.some((leftover) => leftover.uid === uid));
  const others = left.filter(({ name }) => name !== "promtail");
  return others.length === left.length || (await isPromtailReplaced(client)) ? left : others;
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
