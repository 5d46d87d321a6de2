// The work of the phase `watch`, and its gate.
import fs from "node:fs";
import path from "node:path";
import { namesOf } from "../../../model/cluster/hosts";
import { noProxyOf, proxyFor } from "../../../model/cluster/package-sources/proxy";
import { sha256 } from "../../../model/common/digest";
import { NestorError } from "../../../model/common/errors";
import { controlNodes } from "../../../model/topology/nodes";
import { combine, fail, ok, type Finding } from "../../../model/verdicts/health/live";
import { authorizedKey, HASH_FILE, HOME, layoutOf, SETTINGS_FOLDER } from "../../../model/verdicts/watch/layout";
import { TIMER, WATCH, type Hook, type Installation, type Receivers } from "../../../model/verdicts/watch/layout";
import { readPassword, siteOf } from "../../ansible/package-sources";
import { runPlaybook } from "../../ansible/run";
import { settingsOf } from "../../ansible/variables";
import { boundAmong, writePrivate } from "../../backup/node-copies";
import { newSshKey, peerOf } from "../../backup/schedule";
import { observeHosts } from "../../cluster/observe";
import type { Work } from "../../cluster/session";
import type { Stack } from "../../stack";
import { requireRecord } from "../../stack/identity-record";
import { packageRoot } from "../../system/project";
import { allFinished } from "../../toolchain/cache";
import type { Observer } from "../checks/observer";
import { skipIfUnreachable } from "../checks/on-hosts";
import { programFiles } from "./program";

type Planned = Omit<Installation, "peers" | "sshKey">;

async function receiversOf(stack: Stack): Promise<Receivers> {
  const { alerts } = stack.topology;
  if (!alerts)
    throw new NestorError(`${stack.file} has no alerts.to. Add it, or run \`nestor up\` to remove the watch.`);
  const site = await siteOf(stack);
  const noProxy = noProxyOf(site, await settingsOf(stack));
  const hookOf = (url: string): Hook => ({ url, proxy: proxyFor(site, noProxy, url) });
  const { relay, addresses, webhooks, heartbeat } = alerts;
  const password = relay?.passwordFile && readPassword(stack, "alerts.smtp.password_file", relay.passwordFile);
  const login = relay && { ...relay, passwordFile: undefined, password };
  return {
    relay: login,
    addresses,
    webhooks: webhooks.map(hookOf),
    heartbeat: heartbeat ? hookOf(heartbeat) : undefined,
  };
}

async function plannedFor(stack: Stack): Promise<{ planned: Planned; hash: string }> {
  const { id, hosts } = requireRecord(stack);
  const planned = {
    stack: stack.name,
    controls: boundAmong(stack, namesOf(controlNodes(stack.topology)).sort()),
    receivers: await receiversOf(stack),
    answer: fs.readFileSync(path.join(packageRoot, "artifacts", "watch", "answer.py"), "utf8"),
    program: await programFiles(),
  };
  const ways = namesOf(stack.topology.nodes)
    .sort()
    .map((name) => [name, hosts[name]?.address, hosts[name]?.hostKeys]);
  const units = layoutOf(planned.controls[0] ?? "", { ...planned, peers: [], sshKey: "" });
  return { planned, hash: sha256(JSON.stringify([id, units, ways])) };
}

function deploy({ stack, log }: Work, limit: string[], what?: Installation, publicKey?: string): Promise<unknown> {
  const watch = {
    nodes: Object.fromEntries(limit.map((node) => [node, layoutOf(node, what)])),
    ...{ account: WATCH, home: HOME, folder: SETTINGS_FOLDER, timer: TIMER },
    authorizedKey: publicKey && authorizedKey(publicKey),
  };
  return runPlaybook(stack, "watch", { limit, vars: { watch }, log });
}

/** With a new key each time, so that none outlives the node that had it. */
export async function installWatch(work: Work): Promise<void> {
  const { stack, progress } = work;
  const nodes = boundAmong(stack, namesOf(stack.topology.nodes));
  if (nodes.length === 0) return;
  progress("giving the control nodes the watch");
  const [{ planned, hash }, peers, key] = await Promise.all([
    plannedFor(stack),
    Promise.all(nodes.map((node) => peerOf(stack, node))),
    newSshKey(WATCH),
  ]);
  await deploy(work, nodes, { ...planned, peers, sshKey: key.secret }, key.shown);
  await allFinished(nodes.map((node) => writePrivate(stack, node, HASH_FILE, `${hash}\n`)));
}

/** A node that does not answer must not hold a rollback back. */
export async function removeWatch(work: Work): Promise<void> {
  const { nodes } = await observeHosts(work);
  const limit = namesOf(work.stack.topology.nodes).filter((name) => nodes.has(name));
  if (limit.length > 0) await deploy(work, limit);
}

export async function observeWatch(observer: Observer): Promise<Finding> {
  const { stack } = observer;
  const nodes = boundAmong(stack, namesOf(stack.topology.nodes));
  if (nodes.length === 0) return ok("the stack is bound to no host");
  const { planned, hash } = await plannedFor(stack);
  const look = async (node: string): Promise<Finding> => {
    const script = 'cat "$0"; systemctl is-active "$1"';
    const { stdout } = await observer.onNode(node, ["sh", "-c", script, HASH_FILE, TIMER], { sudo: true });
    const lines = stdout.split("\n");
    if (!lines.includes(hash)) return fail(`${node} lacks the watch's present program, keys or receivers`);
    return planned.controls.includes(node) && !lines.includes("active")
      ? fail(`${TIMER} is stopped on ${node}`)
      : ok(node);
  };
  return combine(
    await Promise.all(nodes.map((node) => look(node).catch(skipIfUnreachable))),
    "the control nodes watch",
  );
}
