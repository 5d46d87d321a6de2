import { Document, visit } from "yaml";
import { controlNodes, workerNodes } from "../topology/nodes";
import type { Topology, TopologyNode } from "../topology/types";
import { Refusal } from "../common/errors";

export type HostVars = Readonly<Record<string, Readonly<Record<string, unknown>>>>;

/** Ansible would take a node of such a name for a group, or for this machine. */
export const RESERVED_NAMES: readonly string[] = [
  "all",
  "ungrouped",
  "cloud",
  "control",
  "workers",
  "retired",
  "localhost",
];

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
    control_host: { hosts: { localhost: given.get("localhost") ?? { ansible_connection: "local" } } },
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

/** The groups alone, safe to keep in a file: every host's ssh is `false`, so no play can reach one. */
export function renderInertInventory(topology: Topology): string {
  const inert = { ansible_connection: "ssh", ansible_ssh_executable: "false" };
  const hosts = [...topology.nodes.map(({ name }) => name), "localhost"];
  const header = "# Written by `nestor artifact generate`. It reaches no host: run playbooks with `nestor ansible`.\n";
  return header + renderInventory(topology, Object.fromEntries(hosts.map((name) => [name, inert])));
}

/** Short flags of ansible-playbook that take no value, so `i` may follow them in one word. */
const SHORT_INVENTORY = /^-[bkvCDJKh]*i/;
/** ansible-playbook takes any unambiguous start of a long flag. */
const LONG_INVENTORY = /^--i(n[a-z-]*)?(=|$)/;

export function refuseOtherInventory(args: readonly string[]): void {
  const flag = args.find((argument) => SHORT_INVENTORY.test(argument) || LONG_INVENTORY.test(argument));
  if (!flag) return;
  throw new Refusal(
    `${flag.split("=")[0]} would give Ansible another inventory than the stack's. ` +
      "Choose the stack with -s, and some of its nodes with --limit.",
  );
}
