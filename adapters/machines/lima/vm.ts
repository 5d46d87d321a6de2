import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { messageOf, NestorError } from "../../../model/common/errors";
import { diskPrefix, vmDisks, vmName } from "../../../model/hosts/lima/names";
import {
  adjustableSettings,
  KEEP_HOST_KEYS,
  roundedBytes,
  sizeText,
  vmTemplate,
  type VmSpec,
} from "../../../model/hosts/lima/template";
import type { TopologyNode } from "../../../model/topology/types";
import { entriesOf } from "../../system/files";
import type { Stack } from "../../stack";
import { poll } from "../../system/wait";
import { diskNames, findInstance, limactl, limaHome, listDisks, withLimaLock, type Instance } from "./limactl";
import { requireRecordedAddress, restoreAddresses, saveAddresses } from "./network";
import { apiPort, requireFreePort } from "./tunnels";

/** An unclean stop leaves a VM's locks, on which vz before Lima 2.1.1 refuses to start it. A running VM keeps its own. */
async function unlockDisks(stack: Stack, prefix: string): Promise<void> {
  const locked = diskNames(prefix).filter((name) =>
    entriesOf(path.join(limaHome(), "_disks", name)).includes("in_use_by"),
  );
  if (locked.length > 0) await limactl(stack, ["disk", "unlock", ...locked]);
}

/** `disk delete` exits 0 also when it skips a disk, so we look. */
export async function deleteDisks(stack: Stack, prefix: string): Promise<void> {
  const names = diskNames(prefix);
  await unlockDisks(stack, prefix);
  if (names.length > 0) await limactl(stack, ["disk", "delete", ...names]);
  const left = diskNames(prefix).join(", ");
  if (left) throw new NestorError(`Lima kept the disks ${left}, as another VM names them. Detach them from it.`);
}

async function deleteUnderLock(stack: Stack, vm: string): Promise<void> {
  const folder = path.join(limaHome(), vm);
  if (fs.existsSync(path.join(folder, "lima.yaml"))) await limactl(stack, ["delete", "--force", vm]);
  // Lima cannot delete a folder that has no lima.yaml, and stumbles on it in every other command.
  else fs.rmSync(folder, { recursive: true, force: true });
  await deleteDisks(stack, diskPrefix(vm));
}

export function deleteVm(stack: Stack, vm: string): Promise<void> {
  return withLimaLock(() => deleteUnderLock(stack, vm));
}

export async function stopVm(stack: Stack, { name, status }: Instance): Promise<void> {
  if (status === "Stopped") return;
  const force = (): Promise<string> => limactl(stack, ["stop", "--force", name]);
  await withLimaLock(() => (status === "Running" ? limactl(stack, ["stop", name]).catch(force) : force()));
}

async function ensureDisks(stack: Stack, vm: string, { disks }: VmSpec): Promise<void> {
  const existing = await listDisks(stack, diskPrefix(vm));
  for (const { name, bytes } of disks) {
    const size = existing.find((disk) => disk.name === name)?.size;
    if (size === undefined)
      await limactl(stack, ["disk", "create", name, "--size", sizeText(bytes), "--format", "raw"]);
    else if (size < bytes) await limactl(stack, ["disk", "resize", name, "--size", sizeText(bytes)]);
  }
}

async function matches(stack: Stack, instance: Instance, { resources, disks, api }: VmSpec): Promise<boolean> {
  const forward = instance.config?.portForwards?.[0];
  const attached = (instance.additionalDisks ?? []).map(({ name }) => name);
  const existing = await listDisks(stack, diskPrefix(instance.name));
  return (
    instance.cpus === resources.cpus &&
    instance.memory === roundedBytes(resources.memoryBytes) &&
    (instance.disk ?? 0) >= resources.diskBytes &&
    attached.join() === disks.map(({ name }) => name).join() &&
    disks.every(({ name, bytes }) => existing.some((disk) => disk.name === name && disk.size >= bytes)) &&
    forward?.hostPort === api.hostPort &&
    forward.guestPort === api.guestPort
  );
}

function create(stack: Stack, vm: string, spec: VmSpec): Promise<void> {
  return withLimaLock(async () => {
    // The disks of a VM that was deleted by hand would bring another cluster's data.
    await deleteUnderLock(stack, vm);
    await ensureDisks(stack, vm, spec);
    try {
      await limactl(stack, ["create", "--name", vm, "-"], { input: stringify(vmTemplate(spec)) });
    } catch (error) {
      // A failed create leaves what looks like a stopped VM.
      await deleteUnderLock(stack, vm);
      throw error;
    }
  });
}

async function adjust(stack: Stack, instance: Instance, spec: VmSpec): Promise<void> {
  await stopVm(stack, instance);
  await ensureDisks(stack, instance.name, spec);
  // Lima cannot shrink a disk.
  const diskBytes = Math.max(spec.resources.diskBytes, instance.disk ?? 0);
  const settings = Object.entries(adjustableSettings({ ...spec, resources: { ...spec.resources, diskBytes } }));
  const expression = settings.map(([key, value]) => `.${key} = ${JSON.stringify(value)}`).join(" | ");
  await limactl(stack, ["edit", "--set", expression, instance.name]);
}

/** Makes the VM exist with the node's size and disks, which stops it if they differ. Returns what it must have. */
export async function shapeVm(stack: Stack, id: string, node: TopologyNode): Promise<VmSpec> {
  const vm = vmName(id, node.name);
  const api = { guestPort: stack.topology.network.controlPlanePort, hostPort: await apiPort(id, node.name) };
  const spec = { resources: node.resources, disks: vmDisks(vm, node), api };
  const instance = await findInstance(stack, vm);
  if (!instance || !fs.existsSync(path.join(limaHome(), vm, "lima.yaml"))) await create(stack, vm, spec);
  else if (instance.status === "") {
    throw new NestorError(
      `Lima cannot read the VM of ${node.name}. Fix ${path.join(limaHome(), vm, "lima.yaml")}, ` +
        `or run \`limactl delete --force ${vm}\` to have it created anew.`,
    );
  } else if (!(await matches(stack, instance, spec))) await adjust(stack, instance, spec);
  else if (instance.status !== "Running") await stopVm(stack, instance);
  return spec;
}

/** `start` exits 0 when provisioning fails, and so does `shell` when it runs nothing. Only its output counts. */
async function checkGuest(stack: Stack, vm: string, { disks }: VmSpec): Promise<void> {
  const sizes = disks.map(({ device }) => `/sys/block/${device}/size`);
  const read = ["shell", "--workdir=/", vm, "sudo", "cat", KEEP_HOST_KEYS.path, ...sizes];
  const [setting, ...sectors] = (await limactl(stack, read)).split("\n");
  if (setting !== KEEP_HOST_KEYS.content.trim()) throw new NestorError("its provisioning did not run");
  const short = disks.find(({ bytes }, index) => !(Number(sectors[index]) * 512 >= bytes));
  if (short) throw new NestorError(`its ${short.device} is not the declared disk`);
}

/** The lock is held only until Lima counts the VM as running, so that guests boot side by side. */
async function boot(stack: Stack, id: string, vm: string): Promise<void> {
  const { started } = await withLimaLock(async () => {
    await unlockDisks(stack, diskPrefix(vm));
    restoreAddresses(stack, id);
    const start = limactl(stack, ["start", vm]);
    let ended = false;
    void Promise.allSettled([start]).then(() => (ended = true));
    await poll({ pauseMs: 500 }, async () => ended || (await findInstance(stack, vm))?.status === "Running", Boolean);
    return { started: start };
  });
  await started;
}

export async function startVm(stack: Stack, id: string, node: TopologyNode): Promise<void> {
  const vm = vmName(id, node.name);
  const spec = await shapeVm(stack, id, node);
  const instance = await findInstance(stack, vm);
  // Given a name that it does not know, `start` creates an Ubuntu VM.
  if (!instance) throw new NestorError(`The VM of ${node.name} was deleted meanwhile. Run \`nestor up\` again.`);
  const stopped = instance.status !== "Running";
  if (stopped) await requireFreePort(node.name, spec.api.hostPort);
  try {
    if (stopped) await boot(stack, id, vm);
    await checkGuest(stack, vm, spec);
  } catch (error) {
    const log = path.join(limaHome(), vm, "ha.stderr.log");
    throw new NestorError(`The VM of ${node.name} did not come up: ${messageOf(error)}\nSee ${log}.`, { cause: error });
  }
  await withLimaLock(() => saveAddresses(stack, id));
  await requireRecordedAddress(stack, id, vm);
}
