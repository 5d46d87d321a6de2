// A site's settings, read back from a live cluster.
import { parse } from "yaml";
import { breaksApiServer, filesFolder, namesLocalFile, reservedFlag, siteFlagsIn } from "../../cluster/component-flags";
import { API_NAME } from "../../cluster/kubeadm-settings";
import { upstreamsIn } from "../../cluster/kubeadm-tweaks";
import { lastAppliedMarks } from "../../cluster/node-marks";
import { keyOfPart } from "../../cluster/node-settings";
import { recordedSettings } from "../../cluster/stored-settings";
import type { ClusterConfiguration } from "../../cluster/state";
import type { LiveConfigMap, LiveNode } from "../../phase/live-objects";
import { COMPONENT_NAMES, DEFAULT_DOMAIN, isUnset, taintText, type Component, type Taint } from "../../topology/tuning";
import { fieldAt } from "../../upstream/objects";

/** Kubernetes and its operators set these, and a file must not. */
const SYSTEM_LABEL =
  /^((?!topology\.kubernetes\.io|node-role\.)([^/]*\.)?(kubernetes|k8s|rook|ceph|cilium)\.(io|com)\/|node-role\.kubernetes\.io\/(control-plane|master)$)/;
const SYSTEM_TAINT = /^node\.(kubernetes|cloudprovider\.kubernetes|cilium)\.io\//;

export function marksIn(node: LiveNode): { labels: Record<string, string>; taints: string[] } {
  const ours = lastAppliedMarks(node as never).labels;
  const labels = Object.entries(node.metadata.labels ?? {}).filter(
    ([key]) => ours.includes(key) || !SYSTEM_LABEL.test(key),
  );
  const taints = (node.spec?.taints ?? []).filter(({ key }) => !SYSTEM_TAINT.test(key));
  return { labels: Object.fromEntries(labels), taints: taints.map((taint) => taintText(taint as Taint)).sort() };
}

/** A file that nestor copied gets its name on this machine back. */
function flagsIn(configuration: ClusterConfiguration, component: Component, recorded: unknown): object {
  const flags = Object.entries(siteFlagsIn(configuration[component], component)).flatMap(([name, values]) => {
    if (
      reservedFlag(component, name) ||
      values.some((value) => namesLocalFile(name, value) || breaksApiServer(name, value))
    )
      return [];
    const isCopied = values.some((value) => value.startsWith(filesFolder(component)));
    return [[name, (isCopied && fieldAt(recorded, name)) || (values.length === 1 ? values[0] : values)]];
  });
  return Object.fromEntries(flags);
}

function ofKubeadm(text: string | undefined, recorded: Record<string, unknown>): Record<string, unknown> {
  try {
    const configuration = parse(text ?? "") as ClusterConfiguration;
    const [names = [], domain] = [configuration.apiServer?.certSANs, configuration.networking?.dnsDomain];
    const flags = COMPONENT_NAMES.map((one) => [keyOfPart(one), flagsIn(configuration, one, recorded[keyOfPart(one)])]);
    const declared = [recorded[keyOfPart("names")]].flat();
    return {
      ...Object.fromEntries(flags),
      // nestor's own two come first.
      [keyOfPart("names")]: names
        .filter((name, at) => names[0] !== API_NAME || at > 1 || declared.includes(name))
        .sort(),
      "network.cluster_domain": domain === DEFAULT_DOMAIN ? undefined : domain,
    };
  } catch {
    // Not a kubeadm cluster, or a ConfigMap that was edited out of shape.
    return {};
  }
}

/** By their keys in the file. What no other object shows comes from nestor's record of the last `up`. */
export function settingsIn(
  kubeadm?: LiveConfigMap,
  dns?: LiveConfigMap,
  record?: LiveConfigMap,
): Record<string, unknown> {
  const recorded = recordedSettings(record);
  const all = {
    ...recorded,
    ...ofKubeadm(kubeadm?.data?.ClusterConfiguration, recorded),
    // Where nestor never set it, the Corefile may be one that it could not write back.
    "network.upstream_dns": recorded["network.upstream_dns"] && upstreamsIn(dns?.data?.Corefile ?? ""),
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => !isUnset(value)));
}
