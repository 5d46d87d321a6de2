import fs from "node:fs";
import path from "node:path";
import { run } from "../../adapters/system/process";
import { installSystemPackages } from "../../adapters/toolchain/apt";
import { buildOnce, type Progress } from "../../adapters/toolchain/cache";

const SUITE = "trixie";
/** What Debian's cloud image needs to boot under Lima, which would otherwise install rsync from the internet. */
const STOCK = [
  "linux-image-cloud-amd64 systemd-sysv udev kmod dbus libpam-systemd netplan.io iproute2 procps e2fsprogs",
  "cloud-init cloud-guest-utils openssh-server sudo ca-certificates curl rsync",
].flatMap((line) => line.split(" "));

/** A laptop's Debian: the generic kernel, and nothing that the README does not ask for. */
const WORKSTATION = [
  "linux-image-amd64 systemd-sysv udev kmod dbus libpam-systemd apparmor iproute2 procps e2fsprogs",
  "openssh-server sudo ca-certificates curl",
].flatMap((line) => line.split(" "));

/** For a guest that no role prepares: what the wipe of Ceph's disks runs, and iptables. */
export const DISK_AND_FIREWALL_TOOLS = ["lvm2", "gdisk", "iptables"];

/** The namespaces end with the program, so no mount or daemon outlives it. */
function contained(...args: string[]) {
  const env = { DEBIAN_FRONTEND: "noninteractive", LC_ALL: "C", TMPDIR: undefined };
  return run("unshare", ["--mount", "--pid", "--fork", "--kill-child", ...args], { env });
}

/** With no cloud-init, root logs in with the key that QEMU passes as a systemd credential. */
async function allowFirstLogin(root: string, inRoot: (...args: string[]) => Promise<string>) {
  fs.writeFileSync(path.join(root, "etc/systemd/network/wired.network"), "[Match]\nName=en*\n[Network]\nDHCP=yes\n");
  await inRoot("ssh-keygen", "-A");
}

interface Guest {
  name: string;
  packages: readonly string[];
  /** Left in apt's cache, so that they install with no network. */
  downloaded?: readonly string[];
}

async function installDebian(root: string, { packages, downloaded }: Guest) {
  const inRoot = (...args: string[]) => contained(`--root=${root}`, "--mount-proc", ...args);
  const apt = (...args: string[]) =>
    inRoot("apt-get", "--yes", "--no-install-recommends", "-oDpkg::Options::=--force-unsafe-io", ...args);
  const write = (file: string, text: string, mode = 0o644) => fs.writeFileSync(path.join(root, file), text, { mode });
  await contained("debootstrap", "--variant=minbase", SUITE, root);
  // apt must find Debian the way this machine does.
  fs.copyFileSync("/etc/hosts", path.join(root, "etc/hosts"));
  write("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755);
  await apt("update");
  await apt("install", ...packages);
  // It takes over resolv.conf, so it comes last.
  await apt("install", "systemd-resolved");
  await apt(downloaded ? "clean" : "distclean");
  if (downloaded) await apt("install", "--download-only", ...downloaded);
  await inRoot("systemctl", "enable", "systemd-networkd", "systemd-resolved");
  await inRoot("sh", "-c", "rm /usr/sbin/policy-rc.d /etc/resolv.conf /etc/ssh/ssh_host_*");
  fs.symlinkSync("/run/systemd/resolve/stub-resolv.conf", path.join(root, "etc/resolv.conf"));
  if (!packages.includes("cloud-init")) await allowFirstLogin(root, inRoot);
  write("etc/hosts", "127.0.0.1 localhost\n");
  write("etc/machine-id", "");
  write("etc/fstab", "/dev/vda / ext4 defaults 0 1\n");
  if (packages.includes("cloud-init")) write("etc/cloud/cloud.cfg.d/90-source.cfg", "datasource_list: [NoCloud]\n");
}

async function buildGuest(folder: string, guest: Guest) {
  const root = path.join(folder, "root");
  await installDebian(root, guest);
  for (const file of fs.readdirSync(path.join(root, "boot"))) {
    const kind = /^(vmlinuz|initrd)/.exec(file)?.[0];
    if (kind) fs.copyFileSync(path.join(root, "boot", file), path.join(folder, kind));
  }
  const raw = path.join(folder, "root.raw");
  await run("mke2fs", ["-q", "-t", "ext4", "-d", root, raw, "3G"]);
  await run("qemu-img", ["convert", "-O", "qcow2", raw, path.join(folder, "root.qcow2")]);
  await run("rm", ["-rf", "--one-file-system", root, raw]);
}

/**
 * A stock Debian 13 for x86-64, with nothing of Kubernetes, that boots with no download: a folder with root.qcow2,
 * vmlinuz and initrd. Building it needs Debian's packages, once.
 */
async function ensureGuest(guest: Guest, progress: Progress) {
  const host = { "qemu-img": "qemu-utils", "qemu-system-x86_64": "qemu-system-x86", mke2fs: "e2fsprogs" };
  await installSystemPackages({ ...host, debootstrap: "debootstrap" }, progress);
  const { name, ...contents } = guest;
  return buildOnce({ name, pins: [SUITE, contents] }, progress, (folder) => {
    progress(`${name}: building Debian's disk image, once`);
    return buildGuest(folder, guest);
  });
}

export function ensureLimaGuest(extras: readonly string[] = [], progress: Progress = () => undefined) {
  return ensureGuest({ name: "lima-guest", packages: [...STOCK, ...extras] }, progress);
}

export function ensureWorkstationGuest(progress: Progress = () => undefined) {
  return ensureGuest({ name: "workstation-guest", packages: WORKSTATION, downloaded: ["runc"] }, progress);
}
