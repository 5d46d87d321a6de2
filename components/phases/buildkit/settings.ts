// BuildKit pulls by itself, so it is told what containerd is told: the site's mirrors, proxy, authority and logins.
import { registryRoutes } from "../../../model/cluster/supply/registries";
import { REGISTRY } from "../../../model/phase/recipes";
import type { Site } from "../../../model/topology/types";

export const SETTINGS_FOLDER = "/home/user/.config/buildkit";

/** BuildKit has no name for every registry, so a mirror of all stands for these. */
const PUBLIC_REGISTRIES = ["docker.io", "ghcr.io", "quay.io", "registry.k8s.io"];

export function builderSettings(site: Site): Record<string, string> {
  const routes = registryRoutes(site);
  const names = new Set([...PUBLIC_REGISTRIES, ...Object.keys(site.registries)]);
  const mirrors = [...names].flatMap((name) => {
    const route = routes.find((one) => one.name === name) ?? (site.mirror ? routes.at(-1) : undefined);
    // It adds /v2 before a mirror's path.
    const places = route?.mirrors.map((url) => url.replace(/^\w+:\/\//, "").replace(/\/v2(?=\/|$)/, ""));
    return places ? `[registry."${name}"]\n  mirrors = ${JSON.stringify(places)}\n` : [];
  });
  const inClear = routes.flatMap((route) => route.mirrors).filter((url) => url.startsWith("http:"));
  const plain = [...new Set([REGISTRY.host, ...inClear.map((url) => new URL(url).host)])];
  return { "buildkitd.toml": [...plain.map((host) => `[registry."${host}"]\n  http = true\n`), ...mirrors].join("") };
}
