import { NestorError } from "../../model/common/errors";
import { controlMembers, outdatedMembers, unreachableNodes } from "../../model/cluster/hosts";
import { API_NAME, API_SERVER_PORT } from "../../model/cluster/kubeadm-settings";
import type { HostsView } from "../../model/cluster/state";
import type { Credentials } from "../../model/hosts/kubeconfig";
import { clusterOf, kubectlWith, verifiedCredentials, serverUrl, storeCredentials } from "../kube/credentials";
import { driverOf } from "../machines/driver";
import { runOnNode } from "../hosts/ssh";
import { eventually } from "../system/wait";
import type { Session, Work } from "./session";

export async function fetchCredentials(
  { stack }: Work,
  node: string,
  store: typeof storeCredentials = storeCredentials,
): Promise<void> {
  await store(stack, await runOnNode(stack, node, ["cat", "/etc/kubernetes/admin.conf"], { sudo: true }));
}

function noControlPlane(hosts: HostsView): NestorError {
  const unreachable = unreachableNodes(hosts);
  return new NestorError(
    unreachable.length > 0
      ? `The cluster's API does not answer, nor does ${unreachable.join(", ")} over SSH. Bring the control plane back first. ` +
          "If it is lost with its disks, reinstall those nodes alone, and run `nestor backup restore`."
      : `No node holds the control plane of the stack ${hosts.record.stack} any more, and nestor never puts a new ` +
          "cluster in the place of a lost one. `nestor backup restore` rebuilds it, and spares the other nodes.",
  );
}

async function open(work: Work, credentials: Credentials = verifiedCredentials(work.stack)): Promise<Session> {
  const kubectl = await kubectlWith(work.stack, credentials);
  await kubectl.raw("/readyz", 5);
  return { ...work, kubectl };
}

/** Goes past the balancer, with the same CA. */
async function openOn(work: Work, hosts: HostsView, member: string): Promise<Session> {
  const { cluster, user } = verifiedCredentials(work.stack);
  const own = { host: hosts.settings.addresses[member] ?? "", port: API_SERVER_PORT };
  const { host, port } = await (await driverOf(work.stack)).reach(work.stack, own);
  return open(work, { cluster: { ...cluster, server: `https://${host}:${port}` }, user });
}

/** Whether this machine reaches the API where the topology puts it. */
export async function reachesDeclaredAddress(work: Work): Promise<boolean> {
  const { cluster, user } = verifiedCredentials(work.stack);
  const declared = { ...cluster, server: await serverUrl(work.stack), "tls-server-name": API_NAME };
  return open(work, { cluster: declared, user }).then(
    () => true,
    () => false,
  );
}

/** Reaches the API. Credentials that are missing, expired or aimed at a former address come anew from a member. */
export async function connect(work: Work, hosts: HostsView): Promise<Session> {
  try {
    return await open(work);
  } catch (error) {
    if (!(error instanceof NestorError) || error.exitCode === 2) throw error;
    work.log(error.message);
  }
  const [member] = controlMembers(hosts);
  if (!member) throw noControlPlane(hosts);
  work.progress("waiting for the API");
  // While the API's address changes, nothing may serve the stored one, nor the topology's.
  const moving = outdatedMembers(hosts).length > 0;
  const stored = await clusterOf(work.stack).catch(() => undefined);
  if (!stored || !(moving || hosts.record.adopted)) await fetchCredentials(work, member);
  return eventually("the API", 120, () => (moving ? open(work).catch(() => openOn(work, hosts, member)) : open(work)));
}
