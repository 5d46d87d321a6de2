// The images that `bootstrap` runs, as opposed to those of the phases.

export const KUBERNETES_REGISTRY = "registry.k8s.io";
/** Named so that a mirror holds it, whichever one kubeadm lists or containerd prefers. */
export const PAUSE_IMAGE = `${KUBERNETES_REGISTRY}/pause:3.10.1`;
/** Enforces network policies where the CNI is the bridge. */
export const POLICY_IMAGE = "docker.io/cloudnativelabs/kube-router:v2.1.0";

/** That of a new cluster. */
export const CILIUM_VERSION = "1.20.5";

export function ciliumImages(version: string): { readonly agent: string; readonly operator: string } {
  return { agent: `quay.io/cilium/cilium:v${version}`, operator: `quay.io/cilium/operator-generic:v${version}` };
}

export const CILIUM_IMAGES = ciliumImages(CILIUM_VERSION);

export interface PodNetwork {
  readonly cni: "cilium" | "bridge";
  readonly ciliumVersion: string;
}

export function withoutDigest(image: string): string {
  return image.replace(/@.*/, "");
}

export function networkImages(cni: PodNetwork["cni"], ciliumVersion: string = CILIUM_VERSION): string[] {
  return cni === "cilium" ? Object.values(ciliumImages(ciliumVersion)) : [POLICY_IMAGE];
}

/** Those that start on every node as soon as it has joined. */
export function firstImages(version: string, { cni, ciliumVersion }: PodNetwork): string[] {
  const network =
    cni === "cilium"
      ? [ciliumImages(ciliumVersion).agent]
      : [`${KUBERNETES_REGISTRY}/kube-proxy:v${version}`, POLICY_IMAGE];
  return [PAUSE_IMAGE, ...network];
}

/** Enough to tell, before a node is changed, whether its registries hold this release and this network. */
export function tellingImages(version: string, { cni, ciliumVersion }: PodNetwork): string[] {
  return [`${KUBERNETES_REGISTRY}/kube-apiserver:v${version}`, PAUSE_IMAGE, ...networkImages(cni, ciliumVersion)];
}
