import fs from "node:fs";
import { connect } from "node:net";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import { reservedAddress } from "../../../model/hosts/sandbox-subnet";
import type { TopologyNode } from "../../../model/topology/types";
import { entriesOf, readIfPresent, withFileLock } from "../../system/files";
import type { Machine } from "../types";
import { run } from "../../system/process";
import { poll } from "../../system/wait";
import { addressOf, assignAddresses, type Addresses } from "./addresses";
import { bootLog, createContainer, deleteContainer, isRunning, shutDown, startContainer } from "./container";
import { containerConfig } from "./container-config";
import { attachDisks, detachDisks } from "./disks";
import { stopMirror } from "./mirror";
import { ensureNetwork, isLinked, plugNode, removeNetwork } from "./network";
import { generateKey, writeNodeFiles } from "./node-files";
import { containerName, nodeFolder, recordWhereabouts, RUNTIME_ROOT, type Sandbox } from "./places";

type NodeShape = Pick<TopologyNode, "name" | "disks"> & { readonly memoryBytes: number };

/** Gives the root filesystem of a node that is to be created. */
export type RootFilesystem = () => Promise<string>;

const BOOT_SECONDS = 120;
const SHUTDOWN_SECONDS = 20;
/** Written last when a node is created and deleted first when it is removed: without it, the folder is debris. */
const WHOLE = "whole";
/** What the running node was started with. */
const SHAPE = "shape.json";

function isWhole(sandbox: Sandbox, node: string): boolean {
  return fs.existsSync(path.join(nodeFolder(sandbox, node), WHOLE));
}

function nodeNames(sandbox: Sandbox): string[] {
  return entriesOf(path.join(sandbox.folder, "nodes"));
}

export async function statusOf(sandbox: Sandbox, node: string): Promise<Machine["status"] | undefined> {
  if (!isWhole(sandbox, node)) return undefined;
  if (await isRunning(sandbox, node)) return "running";
  return fs.existsSync(path.join(nodeFolder(sandbox, node), "lower")) ? "stopped" : "broken";
}

export async function listMachines(sandbox: Sandbox): Promise<Machine[]> {
  const machines = await Promise.all(
    nodeNames(sandbox).map(async (node) => ({ node, status: await statusOf(sandbox, node) })),
  );
  const running = isLinked(sandbox) ? "running" : "unreachable";
  return machines.flatMap(({ node, status }) =>
    status ? { node, status: status === "running" ? running : status } : [],
  );
}

/** Makes the client key, the addresses and the network. `reserved` are the ranges that nodes must stay out of. */
export function prepareSandbox(
  sandbox: Sandbox,
  nodes: readonly string[],
  reserved: readonly string[],
): Promise<Addresses> {
  return withFileLock(path.join(RUNTIME_ROOT, sandbox.namespace), async () => {
    fs.mkdirSync(sandbox.folder, { recursive: true });
    // The nodes' set-uid programs and keys are below.
    fs.chmodSync(sandbox.folder, 0o700);
    recordWhereabouts(sandbox);
    if (!fs.existsSync(`${sandbox.clientKey}.pub`)) {
      fs.rmSync(sandbox.clientKey, { force: true });
      await generateKey(sandbox.clientKey);
    }
    const addresses = await assignAddresses(sandbox, nodes, reserved);
    await ensureNetwork(sandbox, addresses.subnet);
    return addresses;
  });
}

function greetsAsSsh(host: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host, port: 22, timeout: 5000 });
    const settle = (answered: boolean): void => {
      socket.destroy();
      resolve(answered);
    };
    socket.once("data", (greeting) => settle(greeting.toString().startsWith("SSH-")));
    for (const failure of ["error", "timeout", "end"]) socket.once(failure, () => settle(false));
  });
}

async function awaitSsh(sandbox: Sandbox, node: string, address: string): Promise<void> {
  let tries = 0;
  const hasEnded = async (): Promise<boolean> => ++tries % 20 === 0 && (await statusOf(sandbox, node)) !== "running";
  const look = async (): Promise<string> => ((await greetsAsSsh(address)) ? "up" : (await hasEnded()) ? "ended" : "");
  const seen = await poll({ seconds: BOOT_SECONDS, pauseMs: 100 }, look, Boolean);
  if (seen === "up") return;
  const fault = seen ? "stopped while it booted" : `does not answer SSH at ${address} after ${BOOT_SECONDS} s`;
  throw new NestorError(`The node ${node} ${fault}. Its console said: ${bootLog(sandbox, node) || "nothing"}`);
}

async function release(sandbox: Sandbox, node: string): Promise<void> {
  await deleteContainer(sandbox, node);
  await detachDisks(nodeFolder(sandbox, node));
}

async function erase(sandbox: Sandbox, node: string): Promise<void> {
  await release(sandbox, node);
  fs.rmSync(path.join(nodeFolder(sandbox, node), WHOLE), { force: true });
  await run("rm", ["-rf", "--one-file-system", nodeFolder(sandbox, node)]);
}

function alone(sandbox: Sandbox, node: string, work: () => Promise<void>): Promise<void> {
  return withFileLock(path.join(RUNTIME_ROOT, containerName(sandbox, node)), work);
}

/** Returns once the node answers SSH. A running node whose memory or disks have changed is restarted. */
export async function startMachine(
  sandbox: Sandbox,
  node: NodeShape,
  addresses: Addresses,
  root: RootFilesystem,
): Promise<void> {
  const { name, memoryBytes } = node;
  const folder = nodeFolder(sandbox, name);
  const address = addressOf(addresses, name);
  if (!address) throw new Error(`${name} was given no address`);
  const shape = JSON.stringify([memoryBytes, node.disks.map((disk) => [disk.name, disk.bytes])]);

  // Before the lock, since it may take a build.
  const rootFilesystem = isWhole(sandbox, name) ? undefined : await root();

  const create = async (): Promise<void> => {
    if (fs.existsSync(folder)) await erase(sandbox, name);
    const clientPublicKey = fs.readFileSync(`${sandbox.clientKey}.pub`, "utf8");
    const gateway = reservedAddress(addresses.subnet, "gateway");
    await writeNodeFiles(folder, {
      name,
      address,
      gateway,
      clientPublicKey,
      rootFilesystem: rootFilesystem ?? (await root()),
    });
    fs.writeFileSync(path.join(folder, WHOLE), "");
  };
  const boot = async (): Promise<void> => {
    const disks = await attachDisks(folder, node.disks);
    const settings = { name: containerName(sandbox, name), hostname: name, folder, memoryBytes, disks };
    const pid = await createContainer(sandbox, name, containerConfig(settings));
    await plugNode(sandbox, addresses.subnet, address, pid);
    fs.writeFileSync(path.join(folder, SHAPE), shape);
    await startContainer(sandbox, name, pid);
  };

  await alone(sandbox, name, async () => {
    const status = await statusOf(sandbox, name);
    if (status === "broken") {
      throw new NestorError(
        `The root filesystem of ${name} is gone from the cache. Destroy the bench and mount it again.`,
      );
    }
    if (status !== "running" || readIfPresent(path.join(folder, SHAPE)) !== shape) {
      if (status === "running") await shutDown(sandbox, name, SHUTDOWN_SECONDS);
      await (status ? release(sandbox, name) : create());
      await boot();
    }
  });
  await awaitSsh(sandbox, name, address);
}

export function stopMachine(sandbox: Sandbox, node: string): Promise<void> {
  return alone(sandbox, node, async () => {
    if ((await statusOf(sandbox, node)) === "running") await shutDown(sandbox, node, SHUTDOWN_SECONDS);
    await release(sandbox, node);
  });
}

export function removeMachine(sandbox: Sandbox, node: string): Promise<void> {
  return alone(sandbox, node, () => erase(sandbox, node));
}

export async function removeSandbox(sandbox: Sandbox): Promise<void> {
  // A node still runs when only its folder was deleted by hand.
  const prefix = containerName(sandbox, "");
  const containers = entriesOf(path.join(sandbox.runtimeFolder, "runc")).map((name) => name.slice(prefix.length));
  await Promise.all([...new Set([...nodeNames(sandbox), ...containers])].map((node) => removeMachine(sandbox, node)));
  await stopMirror(sandbox);
  await removeNetwork(sandbox);
  for (const folder of [sandbox.runtimeFolder, sandbox.folder]) fs.rmSync(folder, { recursive: true, force: true });
}
