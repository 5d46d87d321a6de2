import { Document, visit } from "yaml";
import { controlNodes, workerNodes } from "./topology/nodes";
import type { Topology, TopologyNode } from "./topology/types";

export type HostVars = Readonly<Record<string, Readonly<Record<string, unknown>>>>;

const JINJA = /\{[{%#]/;

/** An Ansible inventory. A retired node appears only if `hostVars` names it, in the group `retired`, outside `cloud`. */
export function renderInventory(topology: Topology, hostVars: HostVars): string {
  const given = new Map(Object.entries(hostVars));
  const group = (nodes: readonly TopologyNode[]): object => ({
    hosts: Object.fromEntries(nodes.map(({ name }) => [name, given.get(name) ?? {}])),
  });
  const vars = { target_kind: topology.kind, stack_id: topology.stack };
  const retired = topology.retiredNodes.filter(({ name }) => given.has(name));
  const groups = {
    cloud: { children: { control: {}, workers: {} }, vars },
    control: group(controlNodes(topology)),
    workers: group(workerNodes(topology)),
    ...(retired.length > 0 && { retired: { ...group(retired), vars } }),
    control_host: { hosts: { localhost: { ansible_connection: "local" } } },
  };
  // Ansible reads YAML 1.1, where a node named `no` needs quotes, and expands Jinja in any string not tagged unsafe.
  const document = new Document(groups, { version: "1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "string" && JINJA.test(scalar.value)) scalar.tag = "!unsafe";
    },
  });
  return document.toString({ lineWidth: 0, directives: false });
}
