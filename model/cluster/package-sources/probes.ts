// What a node asks its registries before it is changed: the input of step_probe.py.
import { tellingImages, type PodNetwork } from "../../upstream/images/cluster";
import type { Site } from "../../topology/types";
import { proxyFor } from "./proxy";
import { ANY_REGISTRY, loginUrl, registryRoutes } from "./registries";

export interface Login {
  readonly url: string;
  readonly host: string;
  /** `user:password` in base64. */
  readonly auth: string;
}

export interface Probe {
  readonly what: string;
  /** In the order that containerd tries them. */
  readonly asks: readonly { readonly url: string; readonly proxy: string; readonly auth: string }[];
}

export function probesOf(
  site: Site,
  network: PodNetwork,
  logins: readonly Login[],
  noProxy: readonly string[],
): Probe[] {
  const routes = registryRoutes(site);
  const ask = (url: string): Probe["asks"][number] => ({
    url,
    proxy: proxyFor(site, noProxy, url),
    auth: logins.findLast(({ host }) => host === new URL(url).host)?.auth ?? "",
  });
  const ofImage = (image: string): Probe => {
    const [, registry = "", repository, tag] = /^([^/]+)\/(.+):(.+)$/.exec(image) ?? [];
    const route = [registry, ANY_REGISTRY].flatMap((name) => routes.filter((one) => one.name === name))[0];
    const manifest = `/${repository}/manifests/${tag}`;
    const mirrored = (route?.mirrors ?? []).map((root) => `${root}${manifest}?ns=${registry}`);
    return { what: image, asks: [...mirrored, loginUrl(registry, undefined) + manifest].map(ask) };
  };
  return [
    ...logins.map(({ url }) => ({ what: "images", asks: [ask(url.replace(/\/v2(\/.*)?$/, "/v2/"))] })),
    ...tellingImages("{version}", network).map(ofImage),
  ];
}
