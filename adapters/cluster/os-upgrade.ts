import { runPlaybook, type PlayReport } from "../ansible/run";
import { clusterOf } from "../kube/credentials";
import { takeOut, uncordon } from "./drain";
import { awaitNodes, observeCluster, observeHosts } from "./observe";
import type { Work } from "./session";

/** It changes no package: it finds the nodes that have upgrades or owe a reboot, and takes a snapshot of etcd. */
export const OS_UPGRADE = "os-upgrade";

/** Upgrades the nodes that OS_UPGRADE found due, control nodes first. `args` go to ansible-playbook. */
export async function rollDebian(work: Work, { stats }: PlayReport, args: readonly string[] = []): Promise<void> {
  const { stack, log, progress } = work;
  const nodes = Object.keys(stats).sort();
  if (nodes.length === 0) return;
  const session = { ...work, kubectl: await clusterOf(stack) };
  const view = await observeCluster(session, await observeHosts(work));
  const isControl = (node: string): number => Number(view.nodes.get(node)?.control);
  const isDrained = (node: string): number => Number(view.liveNodes.some((it) => it.name === node && it.drained));
  // An interrupted run may have left one drained. It comes back before another goes out.
  const due = nodes
    .filter((node) => stats[node]?.due)
    .sort((a, b) => isDrained(b) - isDrained(a) || isControl(b) - isControl(a));
  for (const { name, drained } of view.liveNodes) {
    if (drained && nodes.includes(name) && !due.includes(name)) await uncordon(session, name);
  }
  // A node that fails stops the roll, so at most one is ever out.
  for (const node of due) {
    await takeOut(session, view, node);
    progress(`upgrading Debian on ${node}`);
    await runPlaybook(stack, "os-upgrade-node", { vars: { drained_node: node }, args, log });
    await awaitNodes(session, [node], "Ready", ({ ready }) => ready);
    await uncordon(session, node);
  }
}
