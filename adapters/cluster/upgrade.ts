import { NestorError } from "../../model/common/errors";
import { patchFiles, upgradeConfig } from "../../model/cluster/kubeadm-config";
import { API_SERVER_PORT } from "../../model/cluster/kubeadm-settings";
import { namesOf } from "../../model/cluster/hosts";
import type { ClusterView } from "../../model/cluster/state";
import { runPlaybook } from "../ansible/run";
import { attemptOnNode } from "../hosts/ssh";
import { eventually } from "../system/wait";
import { allFinished } from "../toolchain/cache";
import { drain, takeOut, uncordon } from "./drain";
import { awaitNodes } from "./observe";
import type { Session } from "./session";

const STEADY_SECONDS = 20;

/** A new kubelet may restart the control plane's pods, seconds after it has reported the node Ready. */
async function awaitSteadyApiServer({ stack }: Session, node: string): Promise<void> {
  const url = `https://127.0.0.1:${API_SERVER_PORT}/readyz`;
  const probe = ["curl", "--silent", "--fail", "--insecure", "--noproxy", "127.0.0.1", "--max-time", "10", url];
  let readySince = Date.now();
  await eventually(`the API server of ${node}`, 300, async () => {
    if ((await attemptOnNode(stack, node, probe)).exitCode !== 0) readySince = Date.now();
    if (Date.now() - readySince > STEADY_SECONDS * 1000) return;
    throw new NestorError(`it does not stay ready for ${STEADY_SECONDS} s. Its log is in /var/log/pods there.`);
  });
}

async function upgradeDrained(session: Session, view: ClusterView, node: string, first: boolean): Promise<void> {
  const { stack, log } = session;
  const { version } = view.settings;
  const files = { ...patchFiles(view.settings, node), "/run/nestor-upgrade.yaml": upgradeConfig(view.settings) };
  const vars = { install_version: version, upgrade: { first, files } };
  await runPlaybook(stack, "upgrade", { limit: [node], vars, log });
  if (view.nodes.get(node)?.control) await awaitSteadyApiServer(session, node);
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
