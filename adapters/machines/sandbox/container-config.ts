import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { entriesOf } from "../../system/files";
import { cacheRoot, packageRoot } from "../../system/project";
import { GUARDED_LOOPS, LOOP_MAJOR, type AttachedDisk } from "./disks";

/** An overlay cannot hold another's upper layer, so these are plain folders of the host. */
export const PLAIN_FOLDERS = ["containerd", "kubelet"];

const INIT = "/run/node-init";
const MAX_TASKS = 8192;

/** What a kubelet and its pods need. Rebooting, the clock, modules, raw I/O and the kernel's log are left out. */
const CAPABILITIES = [
  "AUDIT_WRITE CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MKNOD",
  "NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_ADMIN SYS_CHROOT SYS_NICE",
  "SYS_PTRACE SYS_TTY_CONFIG",
].flatMap((line) => line.split(" ").map((name) => `CAP_${name}`));

const MISC_MAJOR = 10;
/** null and its kin, terminals and pseudo-terminals. */
const HARMLESS_MAJORS = [1, 5, 128, 136];
const HARMLESS_MISC = ["tun", "fuse"];
const KERNEL_LOG = { major: 1, minor: 11 };

interface ContainerSettings {
  readonly name: string;
  readonly hostname: string;
  readonly folder: string;
  readonly memoryBytes: number;
  readonly disks: readonly AttachedDisk[];
}

interface Device {
  readonly type: "b" | "c";
  readonly major: number;
  readonly minor?: number;
}

function numbersIn(table: string, except: readonly string[] = []): number[] {
  const rows = [...table.matchAll(/^ *(\d+) (\S+)/gm)].filter(([, , name]) => !except.includes(name ?? ""));
  return [...new Set(rows.map(([, number]) => Number(number)))];
}

/** A list of denials, since a privileged pod cannot start under a list of permissions. */
function forbiddenDevices(own: readonly AttachedDisk[]): Device[] {
  const [characters = "", blocks = ""] = fs.readFileSync("/proc/devices", "utf8").split("Block devices:");
  const hostLoops = entriesOf("/sys/dev/block").flatMap((numbers) => {
    const [major, minor] = numbers.split(":").map(Number);
    return major === LOOP_MAJOR && minor !== undefined ? minor : [];
  });
  const loops = [...new Set([...Array(GUARDED_LOOPS).keys(), ...hostLoops])];
  const misc = numbersIn(fs.readFileSync("/proc/misc", "utf8"), HARMLESS_MISC);
  return [
    ...numbersIn(blocks, ["loop"]).map((major): Device => ({ type: "b", major })),
    ...loops
      .filter((minor) => !own.some((disk) => disk.minor === minor))
      .map((minor): Device => ({ type: "b", major: LOOP_MAJOR, minor })),
    ...numbersIn(characters)
      .filter((major) => major !== MISC_MAJOR && !HARMLESS_MAJORS.includes(major))
      .map((major): Device => ({ type: "c", major })),
    ...misc.map((minor): Device => ({ type: "c", major: MISC_MAJOR, minor })),
    { type: "c", ...KERNEL_LOG },
  ];
}

function filesystem(type: string, destination: string, ...options: string[]): object {
  return { type, source: type, destination, options };
}

function bind(source: string, destination: string, access: "ro" | "rw"): object {
  return { type: "bind", source, destination, options: ["rbind", access] };
}

/** A node that has not been supplied through apt yet has its kubelet as a link into this folder. */
function linkedPrograms(folder: string): object[] {
  const link = fs.lstatSync(path.join(folder, "upper/usr/local/bin/kubelet"), { throwIfNoEntry: false });
  const bundle = path.join(cacheRoot(), "bundle");
  return link?.isSymbolicLink() && fs.existsSync(bundle) ? [bind(bundle, "/opt/nestor/bundle", "ro")] : [];
}

/** kubeadm checks the kernel's options, which Debian and Ubuntu keep in /boot and not in /proc. */
function kernelConfig(): object[] {
  const target = `/boot/config-${os.release()}`;
  const source = [target, `/usr/lib/modules/${os.release()}/config`].find(fs.existsSync);
  return source ? [bind(source, target, "ro")] : [];
}

/** A node, as the OCI runtime specification says it. */
export function containerConfig(settings: ContainerSettings): object {
  const { name, hostname, folder, memoryBytes, disks } = settings;
  return {
    ociVersion: "1.0.2",
    hostname,
    root: { path: "root" },
    process: {
      args: ["/bin/sh", INIT],
      cwd: "/",
      user: { uid: 0, gid: 0 },
      env: ["container=runc", "PATH=/usr/sbin:/usr/bin"],
      capabilities: { bounding: CAPABILITIES, effective: CAPABILITIES, permitted: CAPABILITIES },
    },
    mounts: [
      filesystem("proc", "/proc"),
      filesystem("sysfs", "/sys", "ro"),
      filesystem("cgroup", "/sys/fs/cgroup", "rw"),
      filesystem("tmpfs", "/dev", "mode=755"),
      filesystem("devpts", "/dev/pts", "newinstance", "gid=5", "mode=620", "ptmxmode=666"),
      filesystem("tmpfs", "/dev/shm", "mode=1777"),
      filesystem("tmpfs", "/run", "mode=755"),
      filesystem("tmpfs", "/tmp", "mode=1777"),
      bind(path.join(packageRoot, "artifacts", "sandbox", "node-init"), INIT, "ro"),
      ...linkedPrograms(folder),
      ...kernelConfig(),
      ...PLAIN_FOLDERS.map((plain) => bind(path.join(folder, plain), `/var/lib/${plain}`, "rw")),
    ],
    linux: {
      namespaces: ["pid", "ipc", "uts", "mount", "cgroup", "network"].map((type) => ({ type })),
      // Relative, so the node stays within whatever limits its caller has.
      cgroupsPath: name,
      devices: disks.map((disk) => ({ ...disk, type: "b", major: LOOP_MAJOR, fileMode: 0o660 })),
      maskedPaths: ["/proc/sysrq-trigger", "/proc/kcore"],
      readonlyPaths: ["/proc/bus", "/proc/fs", "/proc/irq"],
      resources: {
        memory: { limit: memoryBytes },
        pids: { limit: MAX_TASKS },
        devices: [
          { allow: true, access: "rwm" },
          ...forbiddenDevices(disks).map((device) => ({ ...device, allow: false, access: "rw" })),
        ],
      },
    },
  };
}
