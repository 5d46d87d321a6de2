import fs from "node:fs";
import { NestorError } from "../../../model/common/errors";
import { attempt, describeFailure } from "../../system/process";
import { SUDO } from "../../system/sudo";
import { installSystemPackages, type SystemPackages } from "../../toolchain/apt";
import type { Progress } from "../../toolchain/cache";

const SANDBOX_PACKAGES: SystemPackages = {
  runc: "runc",
  curl: "curl",
  ip: "iproute2",
  sysctl: "procps",
  unshare: "util-linux",
  losetup: "mount",
  "ssh-keygen": "openssh-client",
};

/** The kernel loads the other modules of Kubernetes on demand. modprobe may fail for one that is built in. */
const KERNEL_MODULES: Readonly<Record<string, () => boolean>> = {
  overlay: () => /\boverlay$/m.test(fs.readFileSync("/proc/filesystems", "utf8")),
  br_netfilter: () => fs.existsSync("/proc/sys/net/bridge"),
  // kube-proxy sets its timeouts before it writes the first rule that would load it.
  nf_conntrack: () => fs.existsSync("/proc/sys/net/netfilter/nf_conntrack_max"),
};

export function requireRoot(): void {
  const otherwise = "or set `machines.driver: lima` in the topology";
  if (process.platform !== "linux") throw new NestorError(`The sandbox needs Linux. Run it there, ${otherwise}.`);
  if (process.getuid?.() !== 0) {
    throw new NestorError(`The sandbox needs root. Put \`${SUDO}\` before the command, ${otherwise}.`);
  }
}

/** A node may not load a module, and a reboot of this machine unloads them. */
async function loadKernelModules(progress: Progress): Promise<void> {
  for (const [name, isLoaded] of Object.entries(KERNEL_MODULES)) {
    if (isLoaded()) continue;
    await installSystemPackages({ modprobe: "kmod" }, progress);
    progress(`${name}: loading this kernel module, which the sandbox's nodes need`);
    const outcome = await attempt("modprobe", [name]);
    if (isLoaded()) continue;
    throw new NestorError(
      `The sandbox needs the kernel module ${name}, which does not load: ${describeFailure(outcome)}\n` +
        `If the kernel was just upgraded, reboot. In a container, run \`modprobe ${name}\` on its host.`,
    );
  }
}

export async function requireSandboxHost(progress: Progress = () => undefined): Promise<void> {
  requireRoot();
  await installSystemPackages(SANDBOX_PACKAGES, progress);
  await loadKernelModules(progress);
}
