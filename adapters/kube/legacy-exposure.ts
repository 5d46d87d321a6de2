import { describeRef, type ObjectRef } from "../../model/phase/kube-object";
import { messageOf, NestorError, Unreachable } from "../../model/common/errors";
import type { Kubectl } from "./kubectl";

/** In the order of removal: what uses an address goes before what hands it out. */
const LEGACY_RESOURCES = [
  "httproute.gateway.networking.k8s.io",
  "gateway.gateway.networking.k8s.io",
  "ciliuml2announcementpolicy.cilium.io",
  "ciliumloadbalancerippool.cilium.io",
];

const DELETE_TIMEOUT_SECONDS = 60;

/** What is left of exposure by host name and load-balancer address. Empty where those kinds do not exist. */
export async function legacyExposure(kubectl: Kubectl): Promise<ObjectRef[]> {
  const found = await Promise.all(
    LEGACY_RESOURCES.map(async (resource) =>
      (await kubectl.list(resource)).map(({ metadata: { namespace, name } }) => ({ resource, namespace, name })),
    ),
  );
  return found.flat();
}

/** Removes exactly `refs`, which the operator has confirmed: an object made since is left alone. So are the CRDs. */
export async function removeLegacyExposure(kubectl: Kubectl, refs: readonly ObjectRef[]): Promise<void> {
  for (const ref of refs) {
    const scope = ref.namespace ? ["-n", ref.namespace] : [];
    const args = [
      "delete",
      ref.resource,
      ref.name,
      ...scope,
      "--ignore-not-found",
      `--timeout=${DELETE_TIMEOUT_SECONDS}s`,
    ];
    try {
      await kubectl.run(args, { timeoutSeconds: DELETE_TIMEOUT_SECONDS + 15 });
    } catch (error) {
      if (error instanceof Unreachable) throw error;
      throw new NestorError(
        `The leftover ${describeRef(ref)} was not removed (${messageOf(error)}). ` +
          "If a finalizer holds it and its controller is gone, clear the finalizer and run `nestor up` again.",
      );
    }
  }
}
