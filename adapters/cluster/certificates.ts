import { namesOf, nodesWhere, unreachableNodes } from "../../model/cluster/hosts";
import { runPlaybook } from "../ansible/run";
import { storeLogin } from "../kube/credentials";
import { connect, fetchCredentials } from "./connect";
import type { ControlPlane } from "./control-plane";
import type { Work } from "./session";

/** Needs no API, so it also fixes a cluster whose certificates have expired. */
export async function renewCertificates(work: Work, { hosts, members }: ControlPlane): Promise<void> {
  const { stack, log, progress } = work;
  progress(`renewing the certificates of ${members.join(", ")}`);
  for (const node of unreachableNodes(hosts))
    progress(`${node} does not answer, so its kubelet's certificate is left as it is`);
  const workers = nodesWhere(hosts, namesOf(stack.topology.nodes), ({ member, control }) => member && !control);
  await runPlaybook(stack, "renew-certificates", { limit: [...members, ...workers], log });
  await fetchCredentials(work, members[0] as string, storeLogin);
  await connect(work, hosts);
}
