// What would be open to others than those whom the file lets in.
import { describeRef, refOf, type KubeObject } from "../phase/kube-object";
import type { LiveNode } from "../phase/live-objects";
import { contains, isPublic } from "../topology/addresses";
import type { Topology, TopologyNode } from "../topology/types";
import { endpointsOf } from ".";
import { EXPOSED_LABEL } from "./names";
import { clusterSources } from "./proxy";

export interface PortHolder {
  readonly node: string;
  /** In the cluster. */
  readonly address: string;
  /** The others on which its ports answer, where nestor did not set up the pod network. */
  readonly others?: readonly string[];
}

/** For a node that can't be read over SSH: the address that the file gives, and those of its Node. */
export function reportedAddresses({ name, address }: TopologyNode, live: readonly LiveNode[]): string[] {
  const { addresses = [] } = live.find(({ metadata }) => metadata.name === name)?.status ?? {};
  return [...(address ? [address] : []), ...addresses.map((one) => one.address)];
}

const publicAddressOf = ({ address, others = [] }: PortHolder): string | undefined =>
  [address, ...others].find(isPublic);

/** Why the endpoints can't be exposed on this node, with the remedy. */
export function exposureObstacle(topology: Topology, holder: PortHolder): string | undefined {
  const { kind, allowFrom } = topology;
  if (kind !== "prod") return undefined;
  const open = publicAddressOf(holder);
  const isLetIn = [...(allowFrom ?? []), ...clusterSources(topology)].some((range) => contains(range, holder.address));
  // This comes first, since listing the endpoints loads every phase.
  if (allowFrom ? isLetIn : !open) return undefined;
  if (!endpointsOf(topology).some(({ declared, route }) => declared && route !== "internal")) return undefined;
  return allowFrom
    ? `gates and tunnels come from its address ${holder.address}, which exposition.allow_from would shut out. ` +
        "Give it as this node's private_address."
    : `the web interfaces would answer on its public address ${open}. ` +
        "List who may reach them in exposition.allow_from, or set exposition.mode to none.";
}

interface Opener extends KubeObject {
  readonly spec?: {
    readonly type?: string;
    readonly template?: Pick<Opener, "spec" | "metadata">;
    readonly hostNetwork?: boolean;
    readonly containers?: readonly { readonly ports?: readonly { readonly hostPort?: number }[] }[];
  };
}

function opensUnlabelledPort(object: Opener): boolean {
  const { metadata, spec } = object.spec?.template ?? object;
  const opens =
    object.kind === "Service"
      ? spec?.type === "NodePort"
      : !spec?.hostNetwork && [spec?.containers ?? []].flat().some(({ ports }) => ports?.some((it) => it.hostPort));
  return opens && metadata?.labels?.[EXPOSED_LABEL] === undefined;
}

/** The same for the ports that a chart or a manifest opens by itself, which no proxy stands before. */
export function ownPortObstacles(
  { kind, allowFrom }: Topology,
  holders: readonly PortHolder[],
  objects: readonly KubeObject[],
): string[] {
  const isGuarded = allowFrom ? !allowFrom.some((range) => range.endsWith("/0")) : holders.some(publicAddressOf);
  if (kind !== "prod" || !isGuarded) return [];
  return (objects as readonly Opener[])
    .filter(opensUnlabelledPort)
    .map(
      (object) =>
        `the ${describeRef(refOf(object))} opens a port of the nodes to everyone, whatever exposition.allow_from says. ` +
        `Put it behind a ClusterIP Service listed in its add-on's \`uis\` or, if that is meant, label ` +
        `${object.kind === "Service" ? "it" : "its pods"} ${EXPOSED_LABEL}.`,
    );
}
