import { NestorError, Refusal } from "../../model/common/errors";
import { forgetCluster } from "../kube/credentials";
import { forgetHost, readRecord, updateRecord } from "../stack/identity-record";
import { closeConnections } from "../hosts/ssh";
import type { Stack } from "../stack";
import { driverOf } from "../machines/driver";
import type { Provisioner } from "../machines/types";

/** Machines that this shell merely can't see must not pass for gone. */
async function refuseWrongFolder(stack: Stack, provisioner: Provisioner): Promise<void> {
  const record = readRecord(stack);
  if (!record?.machinesFolder) return;
  const { folder, variable } = provisioner.whereabouts(record.id);
  if (folder === record.machinesFolder || (await provisioner.list(stack)).length > 0) return;
  throw new Refusal(
    `this shell does not see the machines of ${stack.name}: expected them in ${record.machinesFolder}, found none in ` +
      `${folder}. Set HOME and ${variable} as they were when it was mounted.`,
  );
}

export async function provisionerOf(stack: Stack): Promise<Provisioner> {
  const { provisioner } = await driverOf(stack);
  if (!provisioner) {
    throw new Refusal(`the stack ${stack.name} runs on existing servers, which nestor neither creates nor deletes.`);
  }
  await refuseWrongFolder(stack, provisioner);
  return provisioner;
}

export async function startMachine(stack: Stack, name: string): Promise<void> {
  const node = stack.topology.nodes.find((candidate) => candidate.name === name);
  if (!node) throw new NestorError(`${name} has left ${stack.file} during the run. Run \`nestor up\` again.`);
  const provisioner = await provisionerOf(stack);
  const status = (await provisioner.list(stack)).find((machine) => machine.node === name)?.status;
  if (status !== "running") await closeConnections(stack, name);
  // A machine that we create has new keys, and is bound anew.
  if (!status) await forgetHost(stack, name);
  await updateRecord(stack, (record) => ({ ...record, machinesFolder: provisioner.whereabouts(record.id).folder }));
  await provisioner.start(stack, node);
}

export async function removeMachine(stack: Stack, name: string): Promise<void> {
  await closeConnections(stack, name);
  await (await provisionerOf(stack)).remove(stack, name);
  await forgetHost(stack, name);
}

/** Deletes the machines, and forgets the cluster only once they are seen to be gone. */
export async function removeAllMachines(stack: Stack): Promise<void> {
  const provisioner = await provisionerOf(stack);
  await closeConnections(stack);
  await provisioner.removeAll(stack);
  const left = (await provisioner.list(stack)).map(({ node }) => node);
  if (left.length) throw new NestorError(`These machines are still there: ${left.join(", ")}. Try again.`);
  await forgetCluster(stack);
  await updateRecord(stack, (record) => ({ ...record, hosts: {}, resetting: undefined, machinesFolder: undefined }));
}

/** True when the bench had machines and none of them exists. An API that is merely down is not that. */
export async function benchHasVanished(stack: Stack): Promise<boolean> {
  const { provisioner } = await driverOf(stack);
  if (!provisioner || Object.keys(readRecord(stack)?.hosts ?? {}).length === 0) return false;
  await refuseWrongFolder(stack, provisioner);
  return (await provisioner.list(stack)).length === 0;
}
