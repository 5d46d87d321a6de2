import type { Site } from "../../topology/types";

/** containerd's name for every registry that has no folder of its own in certs.d. */
export const ANY_REGISTRY = "_default";
/** Tells the files in certs.d that follow the topology from the user's own. */
export const HOSTS_MARK = "# nestor: site";

export interface RegistryRoute {
  /** As an image names it, or `ANY_REGISTRY`. */
  readonly name: string;
  /** The roots of their pull APIs, in the order that containerd asks them, before the registry itself. */
  readonly mirrors: readonly string[];
  readonly hostsFile: string;
}

/** A proxy project, as Harbor and Artifactory have them, is named with the API's own path. */
function apiRoot(url: string): string {
  return /\/v2(\/|$)/.test(new URL(url).pathname) ? url : `${url}/v2`;
}

export function registryRoutes({ mirror, registries }: Site): RegistryRoute[] {
  const own = Object.entries(registries).filter(([, settings]) => settings.mirror);
  const rows = [...own.map(([name, settings]) => [name, settings.mirror] as const), [ANY_REGISTRY, undefined] as const];
  return rows.flatMap(([name, first]) => {
    const mirrors = [first, mirror].flatMap((url) => (url ? apiRoot(url) : []));
    const hosts = mirrors.map(
      (url) => `[host."${url}"]\n  capabilities = ["pull", "resolve"]\n  override_path = true\n`,
    );
    return mirrors.length > 0 ? { name, mirrors, hostsFile: [`${HOSTS_MARK}\n`, ...hosts].join("\n") } : [];
  });
}

/** Where a registry's login is shown: at its mirror, if it has one. */
export function loginUrl(name: string, mirror: string | undefined): string {
  return apiRoot(mirror ?? `https://${name === "docker.io" ? "registry-1.docker.io" : name}`);
}
