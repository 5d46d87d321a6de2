import { namesOf } from "../../model/cluster/hosts";
import { DRAINED_ANNOTATION } from "../../model/cluster/removal";
import { NestorError, Unreachable } from "../../model/common/errors";
import type { LiveNode } from "../../model/phase/live-objects";
import { controlNodes } from "../../model/topology/nodes";
import { holds } from "../../model/verdicts/health/live";
import { changeNode } from "../hosts/change";
import { closeConnections, runOnNode } from "../hosts/ssh";
import { verifiedCluster } from "../kube/guard";
import { driverOf } from "../machines/driver";
import { eventually } from "../system/wait";
import { startMachine } from "./bench";
import { takeOut, uncordon } from "./drain";
import { awaitHealthyEtcd } from "./etcd";
import { awaitNodes, observeHosts } from "./observe";
import { insist, type Session } from "./session";

/** A server's firmware can take minutes. */
const SECONDS = { toBoot: 900, toBeReady: 300 };
/** A moment later, so that SSH can say that it was asked. */
const REBOOT = ["systemd-run", "--on-active=1", "--timer-property=AccuracySec=100ms", "systemctl", "reboot"];

function bootIdOf({ stack }: Session, node: string): Promise<string> {
  return runOnNode(stack, node, ["cat", "/proc/sys/kernel/random/boot_id"], { timeoutSeconds: 15 });
}

/** The API shows a node as Ready for a while after it has gone down, so only the id of its new boot counts. */
async function awaitReturn(session: Session, node: string, formerBoot: string): Promise<void> {
  const { stack, progress } = session;
  const { provisioner } = await driverOf(stack);
  const boot = await eventually(`${node} to boot`, SECONDS.toBoot, async () => {
    // A container that reboots only powers off.
    const machine = (await provisioner?.list(stack))?.find((one) => one.node === node);
    if (machine?.status === "stopped") await startMachine(stack, node);
    await closeConnections(stack, node);
    const found = await bootIdOf(session, node);
    if (found === formerBoot) throw new NestorError("it has not gone down.");
    return found;
  });
  progress(`waiting for ${node} to be Ready`);
  await eventually(`${node} to be Ready`, SECONDS.toBeReady, async () => {
    const client = (await verifiedCluster(stack)).within(() => 20);
    const live = await client.get<LiveNode>({ resource: "node", name: node });
    if (live?.status?.nodeInfo?.bootID === boot && holds(live, "Ready")) return;
    throw new NestorError(`\`nestor ssh -s ${stack.name} ${node} sudo journalctl -u kubelet\` tells why it is not.`);
  });
}

/** Drains, reboots and uncordons a node. Returns whether it stays cordoned, because someone else had cordoned it. */
export async function rebootNode(session: Session, node: string): Promise<boolean> {
  const { stack, progress } = session;
  const ref = { resource: "node", name: node };
  const [formerBoot, view] = await Promise.all([bootIdOf(session, node), observeHosts(session)]);
  const live = await insist(session, (client) => client.get<LiveNode>(ref));
  if (!live) throw new NestorError(`${node} is not in the cluster. \`nestor up -s ${stack.name}\` joins it.`);
  const staysCordoned = live.spec.unschedulable === true && !live.metadata.annotations?.[DRAINED_ANNOTATION];
  const putBack = (): Promise<void> => {
    const patch = { metadata: { annotations: { [DRAINED_ANNOTATION]: null } }, spec: { unschedulable: true } };
    return staysCordoned ? insist(session, (client) => client.patch(ref, patch)) : uncordon(session, node);
  };

  const isControl = view.nodes.get(node)?.control;
  const peers = namesOf(controlNodes(stack.topology)).filter((name) => name !== node);
  try {
    if (holds(live, "Ready")) await takeOut(session, view, node);
    // No kubelet would end its pods, and they count as lost already. Its member of etcd may still vote.
    else if (isControl) await awaitNodes(session, peers, "Ready", ({ ready }) => ready);
    progress(`rebooting ${node}`);
    await changeNode(stack, node, { name: "reboot", command: REBOOT }).catch((error: unknown) => {
      // It may have gone down before it answered.
      if (!(error instanceof Unreachable)) throw error;
    });
  } catch (error) {
    await putBack();
    throw error;
  }
  await awaitReturn(session, node, formerBoot);
  if (isControl) await awaitHealthyEtcd(session, view);
  await putBack();
  return staysCordoned;
}
