/** The in-cluster registry. Nodes know it as `host`. */
export const REGISTRY = {
  namespace: "registry",
  service: "registry",
  port: 80,
  host: "registry:80",
  hostsFile: "/etc/containerd/certs.d/registry:80/hosts.toml",
  /** The name that also holds in any pod, and that `access` gives. */
  alias: "registry.registry.svc.cluster.local:80",
  aliasFile: "/etc/containerd/certs.d/registry.registry.svc.cluster.local:80/hosts.toml",
  /** The Service that takes writes. The other only reads. */
  pushService: "registry-push",
} as const;

/** The ports of the registry's pod. */
export const REGISTRY_PORTS = { pull: 5000, push: 5001 } as const;

export function isInRegistry(image: string): boolean {
  return [REGISTRY.host, REGISTRY.alias].some((host) => image.startsWith(`${host}/`));
}

export type Architecture = "amd64" | "arm64";

/** A Dockerfile that needs no other file, or a folder of a Git repository (`<url>#<commit>:<folder>`) that has its own. */
export type BuildSource = { readonly dockerfile: string } | { readonly git: string };

export interface Recipe {
  /** Its name in the registry. */
  readonly name: string;
  readonly version: string;
  readonly sources: Readonly<Record<Architecture, BuildSource>>;
  /**
   * Pins the images that a repository's Dockerfile names by a moving tag: a reference with its digest, by that name.
   * They are not part of the built image's tag, so a new pin rebuilds nothing.
   */
  readonly bases?: Readonly<Record<string, string>>;
  /** The Python packages that it installs, each as `name==version`. */
  readonly wheels?: readonly string[];
}

/** `registry:80/<name>:<tag>` */
export function builtReference({ name, tag }: Pick<ImageBuild, "name" | "tag">): string {
  return `${REGISTRY.host}/${name}:${tag}`;
}

export function builtOn(base: string, ...instructions: string[]): BuildSource {
  return { dockerfile: [`FROM ${base}`, ...instructions, ""].join("\n") };
}

/** What the runner needs to make one image. */
export interface ImageBuild extends Recipe {
  readonly tag: string;
}
