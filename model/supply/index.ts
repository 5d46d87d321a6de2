import type { ClusterSettings } from "../cluster/kubeadm-settings";
import { digestOf } from "../digest";
import { PAUSE_IMAGE } from "../images/cluster";
import type { Site } from "../topology/types";
import { aptSourcesOf, CONTAINERD_MINOR, DEBIAN_PACKAGES, sourceLine, type AptSource } from "./packages";
import { goesDirect, noProxyOf } from "./proxy";
import { loginUrl, registryRoutes, type RegistryRoute } from "./registries";

/** Raise it when the roles that supply a node change, so that members get them too. */
const ROLES_REVISION = 1;
/** Holds the stamp of the supply that the node last got whole. */
export const SUPPLY_STAMP_PATH = "/etc/nestor/supply";
/** nestor's own sources, keys and lists. The host's apt never reads them, so neither can break the other. */
export const APT_FOLDER = "/var/lib/nestor/apt";

/** What the files that a site names hold. */
export interface SiteFiles {
  /** In PEM, or empty. */
  readonly authority: string;
  /** By registry. */
  readonly passwords: Readonly<Record<string, string>>;
}

export interface AptSupply {
  readonly folder: string;
  /** For `apt-get -c`. */
  readonly configuration: string;
  readonly sources: readonly (AptSource & { readonly line: string; readonly proxy: string })[];
  /** The host's own sources give Debian's packages. */
  readonly withHostSources: boolean;
  readonly proxy: string;
  readonly authority: string;
}

/** Where a node gets its packages and images: the playbooks' variable `supply`. It holds the registries' logins. */
export interface NodeSupply {
  readonly apt: AptSupply;
  readonly packages: typeof DEBIAN_PACKAGES;
  readonly containerdMinor: string;
  readonly pauseImage: string;
  readonly registries: readonly RegistryRoute[];
  /** `auth` is `user:password` in base64. */
  readonly logins: readonly { readonly url: string; readonly host: string; readonly auth: string }[];
  readonly noProxy: readonly string[];
  /** Changes with all of the above. */
  readonly stamp: string;
}

function aptConfiguration(proxy: string | undefined, direct: readonly string[]): string {
  const settings = [
    ["Dir::Etc::SourceList", "/dev/null"],
    ["Dir::Etc::SourceParts", `${APT_FOLDER}/sources`],
    ["Dir::State::Lists", `${APT_FOLDER}/lists`],
    ["Dir::Cache::pkgcache", ""],
    ["Dir::Cache::srcpkgcache", ""],
    ["Acquire::https::CAInfo", `${APT_FOLDER}/authorities.pem`],
    ["Acquire::Languages", "none"],
    ["Acquire::Retries", "2"],
    ["APT::Install-Recommends", "false"],
    ["DPkg::Lock::Timeout", "300"],
    ["DPkg::Options::", "--force-confold"],
    ...["http", "https"].flatMap((scheme) => [
      [`Acquire::${scheme}::Timeout`, "20"],
      ...(proxy ? [[`Acquire::${scheme}::Proxy`, proxy]] : []),
      ...direct.map((host) => [`Acquire::${scheme}::Proxy::${host}`, "DIRECT"]),
    ]),
  ];
  return settings.map(([name, value]) => `${name} "${value}";\n`).join("");
}

function aptSupply(site: Site, noProxy: readonly string[], authority: string): AptSupply {
  const sources = aptSourcesOf(site).map((source) => ({
    ...source,
    line: sourceLine(source, `${APT_FOLDER}/${source.name}.asc`),
    proxy: site.proxy && !goesDirect(noProxy, source.url) ? site.proxy : "",
  }));
  const direct = [
    ...sources.filter(({ proxy }) => !proxy).map(({ url }) => new URL(url).hostname),
    ...site.noProxy.filter((entry) => /^\w[\w.-]*$/.test(entry)),
  ];
  return {
    folder: APT_FOLDER,
    configuration: aptConfiguration(site.proxy, site.proxy ? [...new Set(direct)] : []),
    sources,
    withHostSources: !site.mirror,
    proxy: site.proxy ?? "",
    authority,
  };
}

export function nodeSupply(site: Site, files: SiteFiles, settings: ClusterSettings): NodeSupply {
  const noProxy = site.proxy ? noProxyOf(site, settings) : [];
  const logins = Object.entries(site.registries).flatMap(([name, { mirror, username }]) => {
    const url = loginUrl(name, mirror);
    const auth = Buffer.from(`${username}:${files.passwords[name]}`).toString("base64");
    return username ? { url, host: new URL(url).host, auth } : [];
  });
  const supply = {
    apt: aptSupply(site, noProxy, files.authority),
    packages: DEBIAN_PACKAGES,
    containerdMinor: CONTAINERD_MINOR,
    pauseImage: PAUSE_IMAGE,
    registries: registryRoutes(site),
    // Two registries behind one mirror share its login, and containerd takes a host once.
    logins: [...new Map(logins.map((login) => [login.host, login])).values()],
    noProxy,
  };
  return { ...supply, stamp: digestOf([ROLES_REVISION, supply]) };
}
