import type { ClusterSettings } from "../kubeadm-settings";
import { digestOf } from "../../common/digest";
import { PAUSE_IMAGE } from "../../upstream/images/cluster";
import type { Site } from "../../topology/types";
import { aptSourcesOf, CONTAINERD_MINOR, DEBIAN_PACKAGES, sourceLine, type AptSource } from "./packages";
import { goesDirect, noProxyOf, proxyFor } from "./proxy";
import { probesOf, type Login, type Probe } from "./probes";
import { loginUrl, registryRoutes } from "./registries";

/** Raise it when the roles that supply a node change, so that members get them too. */
const ROLES_REVISION = 2;
/** Holds the hash of the supply that the node last got whole. */
export const SOURCES_HASH_PATH = "/etc/nestor/supply";
/** nestor's own sources, keys and lists. The host's apt never reads them, so neither can break the other. */
export const APT_FOLDER = "/var/lib/nestor/apt";

/** What the files that a site names hold. */
export interface SiteFiles {
  /** In PEM, or empty. */
  readonly authority: string;
  /** By registry. */
  readonly passwords: Readonly<Record<string, string>>;
}

export interface AptSources {
  readonly folder: string;
  /** For `apt-get -c`. */
  readonly configuration: string;
  readonly sources: readonly (AptSource & { readonly line: string; readonly proxy: string })[];
  /** The host's own sources give Debian's packages. */
  readonly withHostSources: boolean;
  readonly proxy: string;
  readonly authority: string;
}

interface NodeFile {
  readonly path: string;
  readonly content: string;
  readonly absent?: boolean;
  readonly service?: string;
}

/** Where a node gets its packages and images: the playbooks' variable `supply`. It holds the registries' logins. */
export interface NodeSources {
  readonly apt: AptSources;
  readonly packages: typeof DEBIAN_PACKAGES;
  readonly pauseImage: string;
  /** Those that follow from the site alone, as the module node_files takes them. */
  readonly files: readonly NodeFile[];
  readonly logins: readonly Login[];
  /** Changes with all of the above. */
  readonly hash: string;
  readonly containerdMinor: string;
  readonly probes: readonly Probe[];
}

function aptSettings(settings: readonly string[][]): string {
  return settings.map(([name, value]) => `${name} "${value}";\n`).join("");
}

function proxySettings(site: Site, noProxy: readonly string[]): string[][] {
  const { proxy } = site;
  if (!proxy) return [];
  const direct = new Set([
    ...aptSourcesOf(site).flatMap(({ url }) => (goesDirect(noProxy, url) ? new URL(url).hostname : [])),
    ...site.noProxy.filter((entry) => /^\w[\w.-]*$/.test(entry)),
  ]);
  return ["http", "https"].flatMap((scheme) => [
    [`Acquire::${scheme}::Proxy`, proxy],
    ...[...direct].map((host) => [`Acquire::${scheme}::Proxy::${host}`, "DIRECT"]),
  ]);
}

const APT_SETTINGS = [
  ["Dir::Etc::SourceList", "/dev/null"],
  ["Dir::Etc::SourceParts", `${APT_FOLDER}/sources`],
  ["Dir::State::Lists", `${APT_FOLDER}/lists`],
  ["Dir::Cache::pkgcache", ""],
  ["Dir::Cache::srcpkgcache", ""],
  ["Acquire::https::CAInfo", `${APT_FOLDER}/authorities.pem`],
  ["Acquire::http::Timeout", "20"],
  ["Acquire::https::Timeout", "20"],
  ["Acquire::Languages", "none"],
  ["Acquire::Retries", "2"],
  ["APT::Install-Recommends", "false"],
  ["DPkg::Lock::Timeout", "300"],
  ["DPkg::Options::", "--force-confold"],
];

function aptSources(site: Site, noProxy: readonly string[], authority: string): AptSources {
  return {
    folder: APT_FOLDER,
    configuration: aptSettings([...APT_SETTINGS, ...proxySettings(site, noProxy)]),
    sources: aptSourcesOf(site).map((source) => ({
      ...source,
      line: sourceLine(source, `${APT_FOLDER}/${source.name}.asc`),
      proxy: proxyFor(site, noProxy, source.url),
    })),
    withHostSources: !site.mirror,
    proxy: site.proxy ?? "",
    authority,
  };
}

function siteFiles(site: Site, noProxy: readonly string[]): NodeFile[] {
  const variables = { HTTP_PROXY: site.proxy, HTTPS_PROXY: site.proxy, NO_PROXY: noProxy.join(",") };
  const environment = Object.entries(variables).map(([name, value]) => `Environment="${name}=${value}"\n`);
  return [
    {
      path: "/etc/systemd/system/containerd.service.d/nestor-proxy.conf",
      content: `[Service]\n${environment.join("").replaceAll("%", "%%")}`,
      absent: !site.proxy,
      service: "containerd",
    },
    // For unattended upgrades. Only where the host's own sources have been seen to work through the proxy.
    {
      path: "/etc/apt/apt.conf.d/90nestor-proxy",
      content: aptSettings(proxySettings(site, noProxy)),
      absent: !site.proxy || site.mirror !== undefined,
    },
    // containerd reads these at each pull.
    ...registryRoutes(site).map(({ name, hostsFile }) => ({
      path: `/etc/containerd/certs.d/${name}/hosts.toml`,
      content: hostsFile,
    })),
  ];
}

export function nodeSources(site: Site, files: SiteFiles, settings: ClusterSettings): NodeSources {
  const noProxy = site.proxy ? noProxyOf(site, settings) : [];
  const logins = Object.entries(site.registries).flatMap(([name, { mirror, username }]) => {
    const url = loginUrl(name, mirror);
    const auth = Buffer.from(`${username}:${files.passwords[name]}`).toString("base64");
    return username ? { url, host: new URL(url).host, auth } : [];
  });
  const supply = {
    apt: aptSources(site, noProxy, files.authority),
    packages: DEBIAN_PACKAGES,
    pauseImage: PAUSE_IMAGE,
    files: siteFiles(site, noProxy),
    // Two registries behind one mirror share its login, and containerd takes a host once.
    logins: [...new Map(logins.map((login) => [login.host, login])).values()],
  };
  const probes = probesOf(site, settings, logins, noProxy);
  return { ...supply, hash: digestOf([ROLES_REVISION, supply]), containerdMinor: CONTAINERD_MINOR, probes };
}
