import type { Site } from "../../topology/types";

export const DEBIAN_SUITE = "trixie";
/** A member moves to it while it is drained for an upgrade. Raise it by one minor a release, as containerd asks. */
export const CONTAINERD_MINOR = "2.3";
export const KUBERNETES_PACKAGES = ["kubeadm", "kubelet", "kubectl"] as const;

/** What the roles need of Debian. Hardening lists its own. */
export const DEBIAN_PACKAGES = {
  /** Ansible can do nothing without these. */
  first: ["python3", "ca-certificates"],
  node: "ca-certificates curl iproute2 iptables conntrack ethtool procps kmod lvm2 gdisk e2fsprogs".split(" "),
  control: ["etcd-client"],
  balancer: ["keepalived"],
} as const;

/** In the address of Kubernetes' repository, which has one for each minor version. */
export const MINOR = "{minor}";

export interface AptSource {
  readonly name: "debian" | "docker" | "kubernetes";
  readonly url: string;
  readonly suite: string;
  /** Empty for a flat repository. */
  readonly component: string;
  /** The signing key's path below `url`. */
  readonly key: string;
}

/** Where a mirror keeps each repository. Below that, each is laid out as its upstream is. */
export const MIRROR_FOLDERS = { debian: "apt/debian", docker: "apt/docker", kubernetes: "apt/kubernetes" } as const;

export function minorOf(version: string): string {
  return version.split(".").slice(0, 2).join(".");
}

/** People name such a repository by its root, by its channel or by one minor's folder. */
function perMinor(url: string): string {
  if (/\/v\d+\.\d+\/deb$/.test(url)) return url.replace(/\d+\.\d+\/deb$/, `${MINOR}/deb`);
  return `${url.replace(/\/core:\/stable:$/, "")}/core:/stable:/v${MINOR}/deb`;
}

/** Without a mirror, Debian's packages come from the host's own sources. */
export function aptSourcesOf({ mirror, apt }: Pick<Site, "mirror" | "apt">): AptSource[] {
  const mirrored = (name: AptSource["name"]): string | undefined => mirror && `${mirror}/${MIRROR_FOLDERS[name]}`;
  const docker = apt.containerd ?? mirrored("docker") ?? "https://download.docker.com/linux/debian";
  const kubernetes = perMinor(apt.kubernetes ?? mirrored("kubernetes") ?? "https://pkgs.k8s.io");
  const debian = mirrored("debian");
  return [
    ...(debian ? [{ name: "debian", url: debian, suite: DEBIAN_SUITE, component: "main", key: "gpg" } as const] : []),
    { name: "docker", url: docker, suite: DEBIAN_SUITE, component: "stable", key: "gpg" },
    { name: "kubernetes", url: kubernetes, suite: "/", component: "", key: "Release.key" },
  ];
}

export function sourceLine({ url, suite, component }: Omit<AptSource, "name" | "key">, keyFile: string): string {
  return `${`deb [signed-by=${keyFile}] ${url}/ ${suite} ${component}`.trim()}\n`;
}
