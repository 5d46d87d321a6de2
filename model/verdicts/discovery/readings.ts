// Each function reads one part of a topology out of live objects.
import semver from "semver";
import { parse } from "yaml";
import { EXPOSED_LABEL, nodePortServiceOf, type Endpoint } from "../../contract";
import { internalAddressOf } from "../../contract/names";
import { holds } from "../health/live";
import type { Exposition, Role } from "../../topology/types";
import { marksIn } from "./settings";
import type { Observation, ObservedNode } from "./observation";
import type { LiveConfigMap, LiveNode, LivePod, LiveService } from "../../phase/live-objects";

const CONTROL_LABEL = "node-role.kubernetes.io/control-plane";

function isControl({ metadata }: LiveNode): boolean {
  return metadata.labels?.[CONTROL_LABEL] !== undefined;
}

/** Control nodes first. */
export function nodesIn(nodes: readonly LiveNode[], osdPods: readonly LivePod[]): ObservedNode[] {
  const ordered = nodes.toSorted(
    (a, b) => +isControl(b) - +isControl(a) || a.metadata.name.localeCompare(b.metadata.name, "en", { numeric: true }),
  );
  return ordered.map((node) => {
    const { name } = node.metadata;
    const roles: Role[] = [];
    if (isControl(node)) roles.push("control");
    if (!isControl(node) || !node.spec?.taints?.some(({ key }) => key === CONTROL_LABEL)) roles.push("worker");
    if (osdPods.some(({ spec }) => spec?.nodeName === name)) roles.push("storage");
    return { name, roles, address: internalAddressOf(node), ready: holds(node, "Ready"), ...marksIn(node) };
  });
}

/** The newest among the control nodes, since they are upgraded first. */
export function versionIn(nodes: readonly LiveNode[]): string | undefined {
  return nodes
    .filter(isControl)
    .flatMap(({ status }) => /\d+\.\d+\.\d+/.exec(status?.nodeInfo?.kubeletVersion ?? "") ?? [])
    .sort(semver.compareLoose)
    .at(-1);
}

export function kubeadmSettingsIn(config?: LiveConfigMap): Pick<Observation, "podCidr" | "serviceCidr" | "endpoint"> {
  try {
    const { networking, controlPlaneEndpoint } = parse(config?.data?.ClusterConfiguration ?? "") as {
      networking?: { podSubnet?: string; serviceSubnet?: string };
      controlPlaneEndpoint?: string;
    };
    const ipv4 = (ranges?: string): string | undefined => ranges?.split(",").find((range) => range.includes("."));
    const endpoint = controlPlaneEndpoint?.replace(/:\d+$/, "");
    return { podCidr: ipv4(networking?.podSubnet), serviceCidr: ipv4(networking?.serviceSubnet), endpoint };
  } catch {
    // Not a kubeadm cluster, or a ConfigMap that was edited out of shape.
    return {};
  }
}

/** `endpoints` are those of the layers that are there. Only web interfaces tell: other ports are fixed in both modes. */
export function expositionIn(
  endpoints: readonly Endpoint[],
  services: readonly LiveService[],
  exposedPods: readonly LivePod[],
): Exposition | undefined {
  const pages = endpoints.filter(({ exposed, protocol }) => exposed && protocol !== "tcp");
  const onHostPort = ({ id }: Endpoint): boolean =>
    exposedPods.some(({ metadata }) => metadata.labels?.[EXPOSED_LABEL] === id);
  const onNodePort = (page: Endpoint): boolean =>
    services.some(
      ({ metadata: { name, namespace }, spec }) =>
        spec?.type === "NodePort" &&
        namespace === page.namespace &&
        [page.service, nodePortServiceOf(page)].includes(name),
    );
  if (pages.some(onHostPort)) return "hostport";
  if (!pages.some(onNodePort)) return pages.length > 0 ? "none" : undefined;
  // An upstream chart's pages stay on node ports in hostport mode too.
  return pages.some((page) => page.target?.hostPort && onNodePort(page)) ? "nodeport" : undefined;
}
