// Moving the nodes, and then the stack's credentials, to the address that the topology gives the API.
import { carriedVip, controlMembers, nodesWhere } from "../../model/cluster/hosts";
import { API_NAME } from "../../model/cluster/kubeadm-settings";
import type { HostsView } from "../../model/cluster/state";
import { messageOf, NestorError } from "../../model/common/errors";
import { runPlaybook } from "../ansible/run";
import { verifiedCredentials } from "../kube/credentials";
import { runOnNode } from "../hosts/ssh";
import { eventually } from "../system/wait";
import { connect, fetchCredentials, reachesDeclaredAddress } from "./connect";
import type { Session, Work } from "./session";

/** keepalived needs about 10 s to take a VIP. */
const NEW_ADDRESS_SECONDS = 45;

async function verifyAddressFrom({ stack }: Work, view: HostsView, nodes: readonly string[]): Promise<void> {
  const { settings } = view;
  const address = `${settings.apiAddress}:${settings.apiPort}`;
  const target = ["--kubeconfig=/etc/kubernetes/kubelet.conf", `--server=https://${address}`];
  const probe = ["kubectl", ...target, `--tls-server-name=${API_NAME}`, "--request-timeout=5s", "get", "--raw=/readyz"];
  const ask = (node: string): Promise<string> => runOnNode(stack, node, probe, { sudo: true });
  try {
    await eventually(address, NEW_ADDRESS_SECONDS, () => Promise.all(nodes.map(ask)));
  } catch (error) {
    if (!(error instanceof NestorError) || error.exitCode === 2) throw error;
    const dropped = [...view.nodes.values()].map(carriedVip).find((vip) => vip && vip !== settings.apiAddress);
    throw new NestorError(
      `The API does not answer at its new address, so no node was moved to it. ${messageOf(error)}\n` +
        (dropped && settings.keepalived ? `Nothing holds the former VIP, ${dropped}, until \`up\` succeeds. ` : "") +
        `Start the balancer, or fix network.control_plane_lb in ${stack.file}, and run \`nestor up\` again.`,
    );
  }
}

/** No node is pointed at an address until the API has answered it there. */
export async function configureMembers(work: Work, view: HostsView, nodes: readonly string[]): Promise<void> {
  const { stack, log, progress } = work;
  const prepare = async (limit: readonly string[], only?: "balancer"): Promise<unknown> =>
    limit.length > 0 && runPlaybook(stack, "prepare", { limit, vars: { only }, log });
  progress(`configuring ${nodes.join(", ")}`);
  const moving = nodesWhere(view, nodes, ({ apiAddress }) => apiAddress !== view.settings.apiAddress);
  if (moving.length > 0) {
    const carriers = nodesWhere(view, nodes, ({ control }) => control && view.settings.keepalived !== null);
    await prepare(carriers, "balancer");
    await verifyAddressFrom(work, view, moving);
  }
  await prepare(nodes);
}

/** An adopted cluster's credentials are the user's own, and may lead through a tunnel. */
async function mayRewriteCredentials(work: Work, { record, topology }: HostsView): Promise<boolean> {
  if (!record.adopted) return true;
  const { hostname } = new URL(verifiedCredentials(work.stack).cluster.server);
  const isOneNode = Object.entries(record.hosts).some(([name, { address }]) => [name, address].includes(hostname));
  return topology.network.balancer !== undefined && isOneNode && reachesDeclaredAddress(work);
}

/** Once the nodes use the topology's address for the API, so do the stack's credentials. */
export async function followApi(session: Session, hosts: HostsView): Promise<Session> {
  const [member] = controlMembers(hosts);
  const hasMoved = member && hosts.nodes.get(member)?.apiAddress === hosts.settings.apiAddress;
  if (!hasMoved || !(await mayRewriteCredentials(session, hosts))) return session;
  await fetchCredentials(session, member);
  return connect(session, hosts);
}
