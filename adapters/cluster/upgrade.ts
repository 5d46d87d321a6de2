import { patchFiles, upgradeConfig } from "../../model/cluster/kubeadm-config";
import { namesOf } from "../../model/cluster/hosts";
import type { ClusterView } from "../../model/cluster/state";
import { runPlaybook } from "../ansible/run";
import { allFinished } from "../toolchain/cache";
import { drain, takeOut, uncordon } from "./drain";
import { awaitNodes } from "./observe";
import type { Session } from "./session";
import { awaitSteadyApiServer, UPGRADE_CONFIG } from "./settle";

async function upgradeDrained(session: Session, view: ClusterView, node: string, first: boolean): Promise<void> {
  const { stack, log } = session;
  const { version } = view.settings;
  const files = {
    ...patchFiles(view.settings, node, view.configuration),
    [UPGRADE_CONFIG]: upgradeConfig(view.settings),
  };
  const vars = { install_version: version, upgrade: { first, files } };
  await runPlaybook(stack, "upgrade", { limit: [node], vars, log });
  if (view.nodes.get(node)?.control) await awaitSteadyApiServer(stack, node);
  await awaitNodes(session, [node], `Ready at ${version}`, (live) => live.ready && live.kubeletVersion === version);
  await uncordon(session, node);
}

/** `first` is the control node that moves the cluster's own version. */
export async function upgradeNode(session: Session, view: ClusterView, node: string, first: boolean): Promise<void> {
  const { stack, log, progress } = session;
  await takeOut(session, view, node, async () => {
    if (!first) return;
    progress("downloading the new packages, and taking a snapshot of etcd");
    const limit = namesOf(stack.topology.nodes);
    await runPlaybook(stack, "upgrade-prepare", { limit, vars: { snapshot_node: node }, log });
  });
  progress(`upgrading ${node} to ${view.settings.version}`);
  await upgradeDrained(session, view, node, first);
}

/** Each goes on as soon as it is drained, since a budget may hold one until another is back. */
export async function upgradeWorkers(session: Session, view: ClusterView, nodes: readonly string[]): Promise<void> {
  const others = namesOf(view.topology.nodes).filter((name) => !nodes.includes(name));
  await awaitNodes(session, others, "Ready", ({ ready }) => ready);
  const upgrades = nodes.map(async (node) => {
    await drain(session, node);
    session.progress(`upgrading ${nodes.join(", ")} to ${view.settings.version}`);
    await upgradeDrained(session, view, node, false);
  });
  await allFinished(upgrades);
}
