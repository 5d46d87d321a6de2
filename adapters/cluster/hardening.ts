import { messageOf, NestorError } from "../../model/common/errors";
import {
  arrivalOf,
  bastionNodeOf,
  CANNOT_RUN_IN,
  FIREWALL_UNDO_UNIT,
  nodeHardening,
  relayHostOf,
  type Arrival,
  type NodeHardening,
} from "../../model/cluster/hardening";
import { namesOf, nodesWhere, unreachableNodes } from "../../model/cluster/hosts";
import type { HostsView } from "../../model/cluster/state";
import { UPDATE_WINDOW } from "../../model/cluster/timetable";
import type { TopologyNode } from "../../model/topology/types";
import { runPlaybook } from "../ansible/run";
import { observeHosts } from "./observe";
import { OS_UPGRADE, rollDebian } from "./os-upgrade";
import type { Work } from "./session";
import { attempt, describeFailure, lastLines } from "../system/process";
import { attemptChange } from "../hosts/change";
import { attemptOnBastion, attemptOnNode, runOnNode, sshTarget } from "../hosts/ssh";
import type { Stack } from "../stack";
import { readPassword } from "../ansible/package-sources";

const SHOW_CONNECTION = ["printenv", "SSH_CONNECTION"];
/** systemctl's exit code. The timer exists only after a change. */
const NO_SUCH_UNIT = 5;

function relayOf(stack: Stack): { host: string; login: string } | undefined {
  const { tags, relayHost, relayUser, relayPasswordFile } = stack.topology.hardening;
  if (!tags.includes("alert") || !relayHost) return undefined;
  const host = relayHostOf(relayHost);
  if (!relayUser || !relayPasswordFile) return { host, login: "" };
  return { host, login: `${relayUser}:${readPassword(stack, "hardening.relay_password_file", relayPasswordFile)}` };
}

/** For each node that is a bastion, the hops that arrive there. Only these show where the operator is. */
async function hopsByNode(
  { stack, progress }: Work,
  { settings }: HostsView,
  seen: readonly { node: TopologyNode; arrival: Arrival }[],
): Promise<Map<string, Arrival[]>> {
  const hops = new Map<string, Arrival[]>();
  const asked = new Set<string>();
  for (const { node, arrival } of seen) {
    const { bastion } = node.ssh;
    const host = bastionNodeOf(node.name, arrival, settings.addresses);
    if (!bastion || !host || asked.has(bastion)) continue;
    asked.add(bastion);
    const outcome = await attemptOnBastion(stack, node.name, SHOW_CONNECTION);
    const hop = arrivalOf(outcome.stdout);
    if (outcome.exitCode === 0 && hop.from) hops.set(host, [...(hops.get(host) ?? []), hop]);
    // An account may be for jumping alone. The firewall's timer still guards against a lock-out.
    else progress(`${bastion} runs no command, so ${host} can't spare your address its SSH limit and bans`);
  }
  return hops;
}

async function settingsByNode(work: Work, hosts: HostsView): Promise<Record<string, NodeHardening>> {
  const { stack } = work;
  const { addresses, apiAddress } = hosts.settings;
  // A balancer's address counts too: it is where an external one comes from.
  const peers = [...new Set([...Object.values(addresses), apiAddress])].sort();
  const seen = await Promise.all(
    stack.topology.nodes.map(async (node) => ({
      node,
      arrival: arrivalOf(await runOnNode(stack, node.name, SHOW_CONNECTION)),
    })),
  );
  const hops = await hopsByNode(work, hosts, seen);
  return Object.fromEntries(
    seen.map(({ node, arrival }) => [
      node.name,
      nodeHardening(stack.topology, node, peers, [arrival, ...(hops.get(node.name) ?? [])]),
    ]),
  );
}

/** Over a new connection, since the firewall lets those that are open go on. */
async function keepFirewall(stack: Stack, node: string): Promise<void> {
  const { host, options } = await sshTarget(stack, node);
  const login = await attempt("ssh", ["-o", "ControlPath=none", ...options, "--", host, "true"], {
    timeoutSeconds: 30,
  });
  if (login.exitCode !== 0) {
    throw new NestorError(
      `it takes no new SSH connection (${lastLines(describeFailure(login), 1)}). If this run changed its firewall, ` +
        "that turns itself off within two minutes. Check hardening.admin_cidr, and your own rules there",
    );
  }
  const command = ["systemctl", "stop", `${FIREWALL_UNDO_UNIT}.timer`];
  const stop = await attemptChange(stack, node, { name: "keep-firewall", command });
  if (stop.exitCode !== 0 && stop.exitCode !== NO_SUCH_UNIT) {
    throw new NestorError(`the timer that turns its firewall off still runs (${lastLines(describeFailure(stop), 1)})`);
  }
  // The play may have failed before the firewall, or outlasted the timer.
  const status = await attemptOnNode(stack, node, ["env", "LC_ALL=C", "LANGUAGE=C", "ufw", "status"], { sudo: true });
  if (!status.stdout.includes("Status: active")) throw new NestorError("its firewall is off");
}

/** Keeps the firewall on every node where it can, and gives a line for each of the others. */
async function keepFirewalls(stack: Stack, nodes: readonly string[]): Promise<string[]> {
  const outcomes = await Promise.allSettled(nodes.map((node) => keepFirewall(stack, node)));
  return outcomes.flatMap((outcome, index) =>
    outcome.status === "rejected" ? `${nodes[index]} may be left open: ${messageOf(outcome.reason)}.` : [],
  );
}

export async function hardenHosts(work: Work): Promise<void> {
  const { stack, log, progress } = work;
  const { tags, rootMail, passwordMaxDays } = stack.topology.hardening;
  const limit = namesOf(stack.topology.nodes);
  const hosts = await observeHosts(work);
  const unreachable = unreachableNodes(hosts);
  if (unreachable.length > 0)
    throw new NestorError(`${unreachable.join(", ")} does not answer over SSH. Bring it back first.`);
  const hardening = {
    tags,
    rootMail,
    passwordMaxDays,
    relay: relayOf(stack),
    nodes: await settingsByNode(work, hosts),
    updateWindow: UPDATE_WINDOW,
    firewallUndoUnit: FIREWALL_UNDO_UNIT,
  };

  // Once for each node: fixing another tag must not drain and reboot the cluster.
  const stale = nodesWhere(hosts, limit, (node) => tags.includes("upgrade") && !node.hardening.includes("upgrade"));
  if (stale.length > 0) {
    progress(`upgrading Debian on ${stale.join(", ")}`);
    await rollDebian(work, await runPlaybook(stack, OS_UPGRADE, { limit: stale, log }));
  }
  progress(`applying ${tags.join(", ")}`);
  const faults = await runPlaybook(stack, "hardening", { limit, vars: { hardening }, log }).then(
    (): string[] => [],
    (error: unknown) => [messageOf(error)],
  );
  // Also after a failure: the nodes that did not fail have set their timers.
  if (tags.includes("ufw")) faults.push(...(await keepFirewalls(stack, limit)));
  if (faults.length > 0) throw new NestorError(faults.join("\n"));

  const idle = tags.filter((tag) => CANNOT_RUN_IN[tag] && [...hosts.nodes.values()].some(({ container }) => container));
  if (idle.length > 0) progress(`${idle.join(", ")}: configured, but unable to run in a container`);
}

export async function unhardenHosts({ stack, log }: Work): Promise<void> {
  await runPlaybook(stack, "hardening", {
    limit: namesOf(stack.topology.nodes),
    vars: { hardening: { tags: [] } },
    log,
  });
}
