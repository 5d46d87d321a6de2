import fs from "node:fs";
import path from "node:path";
import { NestorError, Unreachable } from "../../../model/common/errors";
import { reservedAddress } from "../../../model/hosts/sandbox-subnet";
import { withFileLock } from "../../system/files";
import { readRecord, updateRecord } from "../../stack/identity-record";
import type { Driver, Provisioner } from "../types";
import type { Stack } from "../../stack";
import { addressOf, readAddresses, type Addresses } from "./addresses";
import {
  listMachines,
  prepareSandbox,
  removeMachine,
  removeSandbox,
  startMachine,
  statusOf,
  stopMachine,
} from "./machines";
import { ensureMirrorRuns, mirrorFolder, mirrorUrl } from "./mirror";
import { isLinked } from "./network";
import { NODE_USER } from "./node-files";
import { sandboxOf, type Sandbox } from "./places";
import { requireRoot, requireSandboxHost } from "./prerequisites";

/** Looking at a sandbox needs no root, if it was mounted under this user's sudo. */
function existingSandbox(stack: Stack): Sandbox | undefined {
  const record = readRecord(stack);
  if (!record) return undefined;
  const sandbox = sandboxOf(record.id);
  if (record.machinesFolder && !fs.existsSync(sandbox.clientKey)) requireRoot();
  return sandbox;
}

function addressesOf(stack: Stack): Addresses | undefined {
  const sandbox = existingSandbox(stack);
  return sandbox && readAddresses(sandbox);
}

async function prepared(stack: Stack, extraNodes: readonly string[]): Promise<[Sandbox, Addresses]> {
  await requireSandboxHost();
  const sandbox = existingSandbox(stack) ?? sandboxOf((await updateRecord(stack)).id);
  const { nodes, network } = stack.topology;
  const names = [...nodes.map(({ name }) => name), ...extraNodes];
  const addresses = await prepareSandbox(sandbox, names, [network.podCidr, network.serviceCidr]);
  await withFileLock(path.join(sandbox.runtimeFolder, "mirror"), () => ensureMirrorRuns(sandbox, addresses.subnet));
  return [sandbox, addresses];
}

async function ifCreated(stack: Stack, change: (sandbox: Sandbox) => Promise<void>): Promise<void> {
  const sandbox = existingSandbox(stack);
  if (!sandbox) return;
  requireRoot();
  await change(sandbox);
}

const provisioner: Provisioner = {
  whereabouts: (id) => ({ folder: sandboxOf(id).folder, variable: "XDG_STATE_HOME" }),
  async list(stack) {
    const sandbox = existingSandbox(stack);
    return sandbox ? listMachines(sandbox) : [];
  },
  async prepare(stack) {
    await prepared(stack, []);
  },
  async start(stack, { name, disks, resources }) {
    const [sandbox, addresses] = await prepared(stack, [name]);
    const { ensureNodeImage } = await import("./node-image");
    const root = (): Promise<string> => ensureNodeImage(stack.topology.kubernetesVersion, () => undefined);
    await startMachine(sandbox, { name, disks, memoryBytes: resources.memoryBytes }, addresses, root);
  },
  stop: (stack, node) => ifCreated(stack, (sandbox) => stopMachine(sandbox, node)),
  remove: (stack, node) => ifCreated(stack, (sandbox) => removeMachine(sandbox, node)),
  removeAll: (stack) => ifCreated(stack, removeSandbox),
};

export const sandboxDriver: Driver = {
  provisioner,

  mirror: {
    url(stack) {
      const subnet = addressesOf(stack)?.subnet;
      return subnet && mirrorUrl(subnet);
    },
    async fill(stack, needs, progress) {
      const { gather, linkInto } = await import("../../upstream/mirror/fill");
      const [[sandbox], { pieces }] = await Promise.all([prepared(stack, []), gather(needs, { progress })]);
      linkInto(mirrorFolder(sandbox), pieces);
    },
  },

  async sshRoute(stack, node) {
    const sandbox = existingSandbox(stack);
    const host = addressOf(addressesOf(stack), node);
    const status = sandbox && (await statusOf(sandbox, node));
    const remedy = `Run \`nestor up -s ${stack.name}\`.`;
    if (!sandbox || !host || !status) throw new Unreachable(`The node ${node} does not exist. ${remedy}`);
    if (status !== "running") throw new Unreachable(`The node ${node} is ${status}. ${remedy}`);
    // With no link, the default route would carry the connection to whoever has that address.
    if (!isLinked(sandbox)) throw new Unreachable(`This machine has no link to the node ${node}. ${remedy}`);
    return { host, port: 22, user: NODE_USER.name, key: sandbox.clientKey, configFile: "/dev/null" };
  },

  async clusterAddress(stack, node, reported) {
    const address = addressOf(addressesOf(stack), node);
    if (address && reported.includes(address)) return address;
    throw new NestorError(
      `The node ${node} has ${reported.join(", ") || "no address"} in place of ${address ?? "its own"}. ` +
        `Power it off and run \`nestor up -s ${stack.name}\`.`,
    );
  },

  async virtualAddress(stack) {
    const { balancer } = stack.topology.network;
    if (balancer?.mode === "external" && balancer.vip) return balancer.vip;
    const subnet = balancer && addressesOf(stack)?.subnet;
    return subnet ? reservedAddress(subnet, "virtual") : undefined;
  },

  async reach(stack, target) {
    const sandbox = existingSandbox(stack);
    if (sandbox && isLinked(sandbox)) return target;
    throw new Unreachable(`This machine has no link to the sandbox. Run \`nestor up -s ${stack.name}\`.`);
  },
};
