import { admission } from "../../model/cluster/hardening";
import { nodesWhere } from "../../model/cluster/hosts";
import type { HostsView } from "../../model/cluster/state";
import { runOnNode } from "../hosts/ssh";
import type { Work } from "./session";

/** `hardening` comes after `bootstrap`, which is too late for a newcomer that the members' firewalls shut out. */
export async function admitThroughFirewalls(
  { stack }: Work,
  view: HostsView,
  newcomers: readonly string[],
): Promise<void> {
  const walled = nodesWhere(view, [...view.nodes.keys()], ({ hardening }) => hardening.includes("ufw"));
  // A newcomer may have kept its own firewall from an earlier stay, and not know the present members.
  const sourcesFor = (node: string): string[] =>
    Object.entries(view.settings.addresses).flatMap(([name, address]) =>
      newcomers.includes(node) || newcomers.includes(name) ? address : [],
    );
  await Promise.all(
    walled.map(async (node) => {
      for (const source of sourcesFor(node)) {
        const rule = ["ufw", "prepend", ...admission(source).split(" "), "comment", "nestor"];
        await runOnNode(stack, node, rule, { sudo: true });
      }
    }),
  );
}
