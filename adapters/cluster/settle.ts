// Waits for a control plane that an upgrade or a new setting restarts.
import { API_SERVER_PORT } from "../../model/cluster/kubeadm-settings";
import { NestorError, unlessUnreachable } from "../../model/common/errors";
import { controlNodes } from "../../model/topology/nodes";
import { attemptOnNode } from "../hosts/ssh";
import { verifyIdentity } from "../kube/guard";
import type { Stack } from "../stack";
import { readRecord } from "../stack/identity-record";
import { poll } from "../system/wait";

/** It stays on a node until its next boot. */
export const UPGRADE_CONFIG = "/run/nestor-upgrade.yaml";
/** Work that outlives a killed run holds the node's lock. */
export const LONGEST_ORPHAN_SECONDS = 20 * 60;
const NODE_LOCK = "/run/lock/nestor.lock";
const STEADY_SECONDS = 20;

/** A new kubelet may restart the control plane's pods, seconds after it has reported the node Ready. */
function becomesSteady(stack: Stack, node: string, seconds: number): Promise<boolean> {
  const url = `https://127.0.0.1:${API_SERVER_PORT}/readyz`;
  const probe = ["curl", "--silent", "--fail", "--insecure", "--noproxy", "127.0.0.1", "--max-time", "10", url];
  let readySince = Date.now();
  const isSteady = async (): Promise<boolean> => {
    const outcome = await attemptOnNode(stack, node, probe).catch(unlessUnreachable);
    if (outcome?.exitCode !== 0) readySince = Date.now();
    return Date.now() - readySince > STEADY_SECONDS * 1000;
  };
  return poll({ seconds, pauseMs: 1000 }, isSteady, Boolean);
}

export async function awaitSteadyApiServer(stack: Stack, node: string): Promise<void> {
  if (await becomesSteady(stack, node, 300)) return;
  throw new NestorError(
    `The API server of ${node} does not stay ready for ${STEADY_SECONDS} s. Its log is in /var/log/pods there.`,
  );
}

/** kubeadm goes on after a killed run, and the API would come and go under the next. What stays down is for that run to fix. */
export async function awaitUnfinishedChange(stack: Stack, progress: (text: string) => void): Promise<void> {
  const record = readRecord(stack);
  if (!record?.converging) return;
  await verifyIdentity(stack);
  progress("The cluster's last change did not finish. Waiting for what it left running on the control nodes.");
  const settle = async (node: string): Promise<void> => {
    const wasUpgraded = ["flock", "--shared", NODE_LOCK, "test", "-e", UPGRADE_CONFIG];
    const options = { sudo: true, timeoutSeconds: LONGEST_ORPHAN_SECONDS };
    const outcome = await attemptOnNode(stack, node, wasUpgraded, options).catch(unlessUnreachable);
    if (outcome?.exitCode === 0) await becomesSteady(stack, node, 90);
  };
  await Promise.all(controlNodes(stack.topology).flatMap(({ name }) => (record.hosts[name] ? settle(name) : [])));
}
