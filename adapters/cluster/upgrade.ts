import { upgradeConfig } from "../../model/kubeadm-config";
import { namesOf } from "../../model/membership-hosts";
import type { ClusterView } from "../../model/membership-state";
import { runPlaybook } from "../ansible/run";
import { drain, uncordon } from "./drain";
import { awaitHealthyEtcd } from "./etcd";
import { awaitNodes } from "./observe";
import type { Session } from "./session";

/** `first` is the control node that moves the cluster's own version. */
export async function upgradeNode(session: Session, view: ClusterView, node: string, first: boolean): Promise<void> {
  const { stack, log, progress } = session;
  const { version } = view.settings;
  const all = namesOf(stack.topology.nodes);
  // Two nodes out at once could take both replicas of a service, or etcd's quorum.
  const others = all.filter((name) => name !== node);
  await awaitNodes(session, others, "Ready", ({ ready }) => ready);
  if (view.nodes.get(node)?.control) await awaitHealthyEtcd(session, view);
  if (first) {
    progress("taking a snapshot of etcd");
    await runPlaybook(stack, "upgrade-prepare", { limit: all, vars: { snapshot_node: node }, log });
  }
  // The pods of an only node have nowhere to go.
  if (others.length > 0) await drain(session, node);
  progress(`upgrading ${node} to ${version}`);
  const vars = { install_version: version, upgrade: { first, config: upgradeConfig(view.settings) } };
  await runPlaybook(stack, "upgrade", { limit: [node], vars, log });
  await awaitNodes(session, [node], `Ready at ${version}`, (live) => live.ready && live.kubeletVersion === version);
  await uncordon(session, node);
}
