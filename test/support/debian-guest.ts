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

/** For a guest that no role prepares: what the wipe of Ceph's disks runs, and iptables. */
export const DISK_AND_FIREWALL_TOOLS = ["lvm2", "gdisk", "iptables"];

/** The namespaces end with the program, so no mount or daemon outlives it. */
function contained(...args: string[]) {
  const env = { DEBIAN_FRONTEND: "noninteractive", LC_ALL: "C", TMPDIR: undefined };
  return run("unshare", ["--mount", "--pid", "--fork", "--kill-child", ...args], { env });
}

async function installDebian(root: string, packages: readonly string[]) {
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
  await apt("distclean");
  await inRoot("systemctl", "enable", "systemd-networkd", "systemd-resolved");
  await inRoot("sh", "-c", "rm /usr/sbin/policy-rc.d /etc/resolv.conf /etc/ssh/ssh_host_*");
  fs.symlinkSync("/run/systemd/resolve/stub-resolv.conf", path.join(root, "etc/resolv.conf"));
  write("etc/hosts", "127.0.0.1 localhost\n");
  write("etc/machine-id", "");
  write("etc/fstab", "/dev/vda / ext4 defaults 0 1\n");
  write("etc/cloud/cloud.cfg.d/90-source.cfg", "datasource_list: [NoCloud]\n");
}

async function buildGuest(folder: string, packages: readonly string[]) {
  const root = path.join(folder, "root");
  await installDebian(root, packages);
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
export async function ensureLimaGuest(extras: readonly string[] = [], progress: Progress = () => undefined) {
  const host = { "qemu-img": "qemu-utils", "qemu-system-x86_64": "qemu-system-x86", mke2fs: "e2fsprogs" };
  await installSystemPackages({ ...host, debootstrap: "debootstrap" }, progress);
  const packages = [...STOCK, ...extras];
  return buildOnce({ name: "lima-guest", pins: [SUITE, packages] }, progress, (folder) => {
    progress("lima-guest: building Debian's disk image, once");
    return buildGuest(folder, packages);
  });
}
