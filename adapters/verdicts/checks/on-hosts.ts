import { readFileSync } from "node:fs";
import path from "node:path";
import { messageOf, Unreachable } from "../../../model/common/errors";
import { combine, fail, ok, skip, type Finding, type Live } from "../../../model/verdicts/health/live";
import { classifyMachines, classifyUnits, readyAddresses } from "../../../model/verdicts/health/nodes";
import { markerOf, ORIGIN_PATH } from "../../../model/hosts/identity";
import { readRecord } from "../../stack/identity-record";
import { driverOf } from "../../machines/driver";
import { describeFailure, lastLines } from "../../system/process";
import { packageRoot } from "../../system/project";
import type { Observer } from "./observer";
import type { LiveNode } from "../../../model/phase/live-objects";

const DNS_SERVICE = { resource: "service", namespace: "kube-system", name: "kube-dns" };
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
  if (error instanceof Unreachable) return skip(messageOf(error));
  throw error;
}

export async function observeCommand(observer: Observer, what: string, command: readonly string[]): Promise<Finding> {
  const look = async (name: string): Promise<Finding> => {
    const outcome = await observer.onNode(name, command, { sudo: true });
    if (outcome.exitCode === 0) return ok(name);
    return fail(`on ${name}, this does not hold: ${what} (${lastLines(describeFailure(outcome), 1)})`);
  };
  const findings = observer.stack.topology.nodes.map(({ name }) => look(name).catch(skipIfUnreachable));
  return combine(await Promise.all(findings), `on every node: ${what}`);
}

/** `up` mends nothing on the members that an adopted cluster came with, so no gate may wait for them. */
export async function isAdoptedMember(observer: Observer, node: string): Promise<boolean> {
  const record = readRecord(observer.stack);
  if (!record?.adopted) return false;
  // Such a member need not even let us in.
  const answer = await observer.onNode(node, ["cat", ORIGIN_PATH], { sudo: true }).catch(skipIfUnreachable);
  return !("stdout" in answer) || answer.stdout.trim() !== markerOf(record);
}

export async function observeUnits(
  observer: Observer,
  nodes: readonly string[],
  units: readonly string[],
): Promise<Finding> {
  const look = async (node: string): Promise<Finding> => {
    if (await isAdoptedMember(observer, node)) return ok(node);
    const show = ["systemctl", "show", "--property=Id,LoadState,ActiveState", ...units];
    const outcome = await observer.onNode(node, show, { sudo: true });
    if (outcome.exitCode !== 0) return skip(`systemctl failed on ${node}: ${lastLines(describeFailure(outcome), 1)}`);
    return classifyUnits(node, outcome.stdout);
  };
  const findings = nodes.map((node) => look(node).catch(skipIfUnreachable));
  return combine(await Promise.all(findings), `no node has stopped ${units.join(" or ")}`);
}

async function askDns(observer: Observer, node: string, server: string): Promise<Finding> {
  const input = readFileSync(path.join(packageRoot, "artifacts", "dns-query.py"), "utf8");
  const outcome = await observer.onNode(node, ["python3", "-IS", "-", server, KNOWN_NAME], { input });
  if (outcome.exitCode === 0) return ok(`cluster DNS resolves ${KNOWN_NAME} to ${outcome.stdout.trim()}`);
  return fail(`cluster DNS at ${server} does not answer ${node}: ${lastLines(describeFailure(outcome), 1)}`);
}

/** A real query to the DNS Service's address, so it also proves that Services are routed. */
export async function observeDns(observer: Observer): Promise<Finding> {
  const reader = await observer.cluster();
  const [service, nodes] = await Promise.all([
    reader.get<Live<{ clusterIP: string }>>(DNS_SERVICE),
    reader.list<LiveNode>(["node"]),
  ]);
  const server = service?.spec?.clusterIP;
  if (!server) return fail("service kube-system/kube-dns does not exist");
  const declared = new Set(observer.stack.topology.nodes.map(({ name }) => name));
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
