// The images that `bootstrap` runs, as opposed to those of the phases.

export const KUBERNETES_REGISTRY = "registry.k8s.io";
/** containerd's own default. It is named so that a mirror holds it, whichever one kubeadm lists. */
export const PAUSE_IMAGE = `${KUBERNETES_REGISTRY}/pause:3.10.1`;
/** Enforces network policies where the CNI is the bridge. */
export const POLICY_IMAGE = "docker.io/cloudnativelabs/kube-router:v2.1.0";

export const CILIUM_VERSION = "1.19.4";
export const CILIUM_IMAGES = {
  agent: `quay.io/cilium/cilium:v${CILIUM_VERSION}`,
  operator: `quay.io/cilium/operator-generic:v${CILIUM_VERSION}`,
} as const;

export function withoutDigest(image: string): string {
  return image.replace(/@.*/, "");
}

export function networkImages(cni: "cilium" | "bridge"): string[] {
  return cni === "cilium" ? Object.values(CILIUM_IMAGES) : [POLICY_IMAGE];
}

/** Those that start on every node as soon as it has joined. */
export function firstImages(version: string, cni: "cilium" | "bridge"): string[] {
  const network =
    cni === "cilium" ? [CILIUM_IMAGES.agent] : [`${KUBERNETES_REGISTRY}/kube-proxy:v${version}`, POLICY_IMAGE];
  return [PAUSE_IMAGE, ...network];
}

/** Enough to tell, before a node is changed, whether its registries hold this release and this network. */
export function tellingImages(version: string, cni: "cilium" | "bridge"): string[] {
  return [`${KUBERNETES_REGISTRY}/kube-apiserver:v${version}`, PAUSE_IMAGE, ...networkImages(cni)];
}
