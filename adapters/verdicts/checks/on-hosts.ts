import { readFileSync } from "node:fs";
import path from "node:path";
import { Unreachable } from "../../../model/common/errors";
import {
  combine,
  fail,
  ok,
  skip,
  skipped,
  timedOut,
  type Finding,
  type Live,
} from "../../../model/verdicts/health/live";
import { classifyMachines, classifyUnits, readyAddresses } from "../../../model/verdicts/health/nodes";
import { classifyObject, classifyRollout, type Workload } from "../../../model/verdicts/health/objects";
import { API_SERVER_PORT } from "../../../model/cluster/kubeadm-settings";
import { driverOf } from "../../machines/driver";
import { describeFailure, lastLines } from "../../system/process";
import { packageRoot } from "../../system/project";
import type { Observer } from "./observer";
import type { LiveNode } from "../../../model/phase/live-objects";
import { unreachableNodes } from "../../../model/cluster/hosts";
import { unmetSettings } from "../../../model/cluster/unmet-settings";
import { observeHosts, readApi } from "../../cluster/observe";

const DNS_SERVICE = { resource: "service", namespace: "kube-system", name: "kube-dns" };
const DNS_SERVERS = { resource: "deployment.apps", namespace: "kube-system", name: "coredns" };
/** Exit codes of dns-query.py, and of curl. */
const DNS_EXIT = { failed: 1, timedOut: 75 };
const CURL_REFUSED = 7;
const KNOWN_NAME = "kubernetes.default.svc.cluster.local";
/** A node that has just died stays Ready for most of a minute, so a second and a third are asked if it is slow. */
const SECOND_OPINION_MS = 2500;

export async function observeMachines({ stack }: Observer): Promise<Finding> {
  const { provisioner } = await driverOf(stack);
  if (!provisioner) return skip("the machines are not managed by nestor");
  const names = stack.topology.nodes.map(({ name }) => name);
  return classifyMachines(await provisioner.list(stack), names);
}

export function skipIfUnreachable(error: unknown): Finding {
  if (error instanceof Unreachable) return skipped(error);
  throw error;
}

/** A command that exits 255, as fail2ban's client does, would pass for a failure of SSH. */
const WITH_OWN_EXIT_CODE = ["sh", "-c", '"$@" || exit $(($? == 255 ? 1 : $?))', "sh"];

export async function observeCommand(observer: Observer, what: string, command: readonly string[]): Promise<Finding> {
  const look = async (name: string): Promise<Finding> => {
    const outcome = await observer.onNode(name, [...WITH_OWN_EXIT_CODE, ...command], { sudo: true });
    if (outcome.exitCode === 0) return ok(name);
    return fail(`on ${name}, this does not hold: ${what} (${lastLines(describeFailure(outcome), 1)})`);
  };
  const findings = observer.stack.topology.nodes.map(({ name }) => look(name).catch(skipIfUnreachable));
  return combine(await Promise.all(findings), `on every node: ${what}`);
}

export async function observeUnits(
  observer: Observer,
  nodes: readonly string[],
  units: readonly string[],
): Promise<Finding> {
  const look = async (node: string): Promise<Finding> => {
    const show = ["systemctl", "show", "--property=Id,LoadState,ActiveState", ...units];
    const outcome = await observer.onNode(node, show, { sudo: true });
    if (outcome.exitCode !== 0) return skip(`systemctl failed on ${node}: ${lastLines(describeFailure(outcome), 1)}`);
    return classifyUnits(node, outcome.stdout);
  };
  const findings = nodes.map((node) => look(node).catch(skipIfUnreachable));
  return combine(await Promise.all(findings), `no node has stopped ${units.join(" or ")}`);
}

/** Asks a control node's API server from that node, past any balancer and any network. */
export async function observeApiServer(observer: Observer, node: string): Promise<Finding> {
  const url = `https://127.0.0.1:${API_SERVER_PORT}/readyz`;
  const flags = ["--silent", "--insecure", "--noproxy", "127.0.0.1", "--max-time", "5", "--output", "/dev/null"];
  const { exitCode, stdout } = await observer.onNode(node, ["curl", ...flags, "--write-out", "%{http_code}", url], {});
  if (exitCode === CURL_REFUSED) return fail(`the API server of ${node} is not running`);
  if (exitCode !== 0) return skip(`the API server of ${node} does not answer`);
  return Number(stdout) >= 500 ? fail(`the API server of ${node} is not ready`) : ok(node);
}

async function askDns(observer: Observer, node: string, server: string): Promise<Finding> {
  const input = readFileSync(path.join(packageRoot, "artifacts", "dns-query.py"), "utf8");
  const outcome = await observer.onNode(node, ["python3", "-IS", "-", server, KNOWN_NAME], { input });
  if (outcome.exitCode === 0) return ok(`cluster DNS resolves ${KNOWN_NAME} to ${outcome.stdout.trim()}`);
  const cause = lastLines(describeFailure(outcome), 1);
  if (outcome.exitCode === DNS_EXIT.failed) return fail(`cluster DNS at ${server} does not answer ${node}: ${cause}`);
  if (outcome.exitCode !== DNS_EXIT.timedOut) return skip(`${node} can't ask cluster DNS: ${cause}`);
  // Some pod networks drop a query that has no pod to go to.
  const servers = await (await observer.cluster()).get<Workload>(DNS_SERVERS);
  const rollout = servers && classifyObject(DNS_SERVERS, servers, classifyRollout);
  return rollout?.status === "fail" ? rollout : timedOut(`cluster DNS at ${server} does not answer ${node} in time`);
}

/** A real query to the DNS Service's address, so it also verifies that Services are routed. */
export async function observeDns(observer: Observer): Promise<Finding> {
  const client = await observer.cluster();
  const [service, nodes] = await Promise.all([
    client.get<Live<{ clusterIP: string }>>(DNS_SERVICE),
    client.list<LiveNode>(["node"]),
  ]);
  const server = service?.spec?.clusterIP;
  if (!server) return fail("service kube-system/kube-dns does not exist");
  const declared = new Set(observer.askers());
  const [first, ...others] = readyAddresses(nodes).filter(({ node }) => declared.has(node));
  if (!first) return fail("no node is Ready to ask cluster DNS");

  const firstAnswer = askDns(observer, first.node, server);
  let timer: NodeJS.Timeout | undefined;
  const firstIsLost = new Promise((resolve) => {
    timer = setTimeout(resolve, SECOND_OPINION_MS);
    firstAnswer.catch(resolve);
  });
  const later = others.slice(0, 2).map(({ node }) => firstIsLost.then(() => askDns(observer, node, server)));
  return Promise.any([firstAnswer, ...later])
    .catch(() => firstAnswer)
    .finally(() => clearTimeout(timer));
}

export async function observeSettings(observer: Observer): Promise<Finding> {
  const work = { stack: observer.stack, log: (): void => undefined, progress: (): void => undefined };
  const [kubectl, hosts] = await Promise.all([
    observer.cluster(),
    observeHosts({ ...work, patienceSeconds: observer.secondsLeft() }),
  ]);
  const unmet = unmetSettings(await readApi({ ...work, kubectl }, hosts));
  if (unmet.length > 0) return fail(unmet.join("; "));
  const unreachable = unreachableNodes(hosts);
  if (unreachable.length > 0) return skip(`${unreachable.join(", ")} does not answer over SSH`);
  return ok("the cluster and its nodes have the topology's settings");
}
