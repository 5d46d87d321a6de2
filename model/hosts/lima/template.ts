import type { NodeResources } from "../../topology/types";
import type { VmDisk } from "./names";

export const GUEST_USER = "lima";
/** The one network on which Lima VMs reach each other with no privilege on the host. */
export const SHARED_NETWORK = "user-v2";

/** Lima poses as a new instance at each boot, on which cloud-init would replace the host keys that the stack pins. */
export const KEEP_HOST_KEYS = { path: "/etc/cloud/cloud.cfg.d/90-nestor.cfg", content: "ssh_deletekeys: false\n" };

export interface VmSpec {
  readonly resources: NodeResources;
  readonly disks: readonly VmDisk[];
  readonly api: { readonly guestPort: number; readonly hostPort: number };
}

const MIB = 2 ** 20;

export function roundedBytes(bytes: number): number {
  return Math.ceil(bytes / MIB) * MIB;
}

export function sizeText(bytes: number): string {
  return `${roundedBytes(bytes) / MIB}MiB`;
}

/** The settings that follow the topology after the VM is created. */
export function adjustableSettings({ resources, disks, api }: VmSpec): Record<string, unknown> {
  return {
    cpus: resources.cpus,
    memory: sizeText(resources.memoryBytes),
    disk: sizeText(resources.diskBytes),
    additionalDisks: disks.map(({ name }) => ({ name, format: false })),
    portForwards: [
      { ...api, static: true },
      // Left alone, Lima forwards every port to the same one here, and the first VM to ask gets it.
      { guestIP: "0.0.0.0", guestIPMustBeZero: false, proto: "any", ignore: true },
    ],
  };
}

export function vmTemplate(spec: VmSpec): Record<string, unknown> {
  return {
    minimumLimaVersion: "2.0.0",
    // Unlike template:debian-13, this mounts nothing of the host.
    base: ["template:_images/debian-13"],
    mounts: [],
    containerd: { system: false, user: false },
    // Lima would reuse our own uid, which the guest may have given to another account.
    user: { name: GUEST_USER, uid: 1000 },
    networks: [{ lima: SHARED_NETWORK }],
    provision: [{ mode: "data", ...KEEP_HOST_KEYS }],
    ...adjustableSettings(spec),
  };
}
