// The Gateways, routes and address pools that the original's earlier releases made, and that nothing uses any more.
import { messageOf, NestorError, Unreachable } from "../../model/common/errors";
import type { Leftover } from "../../model/hosts/identity";
import { describeRef, PHASE_LABEL, resourceNameOf, type KubeObject } from "../../model/phase/kube-object";
import type { Kubectl } from "./kubectl";

type Live = KubeObject & { readonly metadata: { readonly uid: string } };

const INTERFACES = [
  ...["dagster/dagster", "gitea/gitea", "mail/mailpit", "marquez/marquez"],
  ...["mlflow/mlflow", "monitoring/grafana", "portal/portal"],
];

/** Their names, in the order of removal: what uses an address goes before what hands it out. */
const ORIGINALS: Readonly<Record<string, { readonly plural: string; readonly names: readonly string[] }>> = {
  "httproute.gateway.networking.k8s.io": { plural: "httproutes", names: [...INTERFACES, "argocd/argocd-server"] },
  "gateway.gateway.networking.k8s.io": {
    plural: "gateways",
    names: [...INTERFACES, "argocd/argocd", "default/test-http"],
  },
  "ciliuml2announcementpolicy.cilium.io": { plural: "ciliuml2announcementpolicies", names: ["default-l2"] },
  "ciliumloadbalancerippool.cilium.io": { plural: "ciliumloadbalancerippools", names: ["default-pool"] },
};

const DELETE_TIMEOUT_SECONDS = 60;

/** For `stack adopt`. One that a phase has taken over is that phase's. */
export async function findLeftovers(kubectl: Kubectl): Promise<Leftover[]> {
  const found = Object.entries(ORIGINALS).map(async ([resource, { names }]) =>
    (await kubectl.list<Live>(resource))
      .filter((object) => names.includes(resourceNameOf(object)) && !object.metadata.labels?.[PHASE_LABEL])
      .map(({ metadata: { namespace, name, uid } }) => ({ resource, namespace, name, uid })),
  );
  return (await Promise.all(found)).flat();
}

/** Those of `listed` that are still there. An object made since under the same name is another. */
export async function remainingLeftovers(kubectl: Kubectl, listed: readonly Leftover[]): Promise<Leftover[]> {
  return (await findLeftovers(kubectl)).filter(({ uid }) => listed.some((leftover) => leftover.uid === uid));
}

async function remove(kubectl: Kubectl, leftover: Leftover): Promise<void> {
  const { resource, namespace, name, uid } = leftover;
  const live = await kubectl.get<Live>(leftover);
  if (live?.metadata.uid !== uid || live.metadata.labels?.[PHASE_LABEL]) return;
  // Only the API itself takes a precondition.
  const url = `/apis/${live.apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${ORIGINALS[resource]?.plural}/${name}`;
  const input = JSON.stringify({ apiVersion: "v1", kind: "DeleteOptions", preconditions: { uid } });
  await kubectl.run(["delete", "--raw", url, "-f", "-"], { input, timeoutSeconds: 30 });
  const wait = ["wait", "--for=delete", `${resource}/${name}`, `--timeout=${DELETE_TIMEOUT_SECONDS}s`];
  await kubectl.run([...wait, ...(namespace ? ["-n", namespace] : [])], {
    timeoutSeconds: DELETE_TIMEOUT_SECONDS + 15,
  });
}

/** Their CRDs stay. */
export async function removeLeftovers(kubectl: Kubectl, leftovers: readonly Leftover[]): Promise<void> {
  for (const leftover of leftovers) {
    await remove(kubectl, leftover).catch((error: unknown) => {
      if (error instanceof Unreachable) throw error;
      throw new NestorError(
        `The leftover ${describeRef(leftover)} was not removed (${messageOf(error)}). ` +
          "If a finalizer holds it and its controller is gone, clear the finalizer and run `nestor up` again.",
      );
    });
  }
}
