import ipaddr from "ipaddr.js";
import { API_NAME, type ClusterSettings } from "../kubeadm-settings";
import { REGISTRY } from "../../phase/recipes";
import type { Site } from "../../topology/types";

/** All that is inside the cluster, and then what the site adds. */
export function noProxyOf(
  site: Site,
  { addresses, apiAddress, podCidr, serviceCidr, tuning }: ClusterSettings,
): string[] {
  const names = ["localhost", API_NAME, REGISTRY.service, ".svc", ".cluster.local"];
  names.push(...[tuning.podCidrV6 ?? [], tuning.serviceCidrV6 ?? []].flat());
  if (tuning.clusterDomain) names.push(`.${tuning.clusterDomain}`);
  const hosts = [...Object.values(addresses), apiAddress].filter(Boolean).sort();
  return [...new Set([...names, "127.0.0.1", podCidr, serviceCidr, ...hosts, ...site.noProxy])];
}

/** As Go reads NO_PROXY, so that apt, which knows no ranges or domains, goes the way that containerd does. */
export function goesDirect(noProxy: readonly string[], url: string): boolean {
  const { hostname, host } = new URL(url);
  return noProxy.some((entry) => {
    if (ipaddr.IPv4.isValidCIDR(entry)) {
      return ipaddr.IPv4.isValid(hostname) && ipaddr.IPv4.parse(hostname).match(ipaddr.IPv4.parseCIDR(entry));
    }
    const name = entry.toLowerCase().replace(/^\*(?=\.)/, "");
    return ["*", host, hostname].includes(name) || hostname.endsWith(name.startsWith(".") ? name : `.${name}`);
  });
}

/** Empty for a direct way. */
export function proxyFor({ proxy }: Site, noProxy: readonly string[], url: string): string {
  return proxy && !goesDirect(noProxy, url) ? proxy : "";
}
