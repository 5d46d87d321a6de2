import fs from "node:fs";
import path from "node:path";
import { DEBIAN_SUITE } from "../../../model/cluster/package-sources/packages";
import { DEBIAN_KEYRING } from "../../upstream/mirror/apt-download";
import { run } from "../../system/process";
import { installSystemPackages } from "../../toolchain/apt";
import { buildOnce, type Progress } from "../../toolchain/cache";
import { NODE_USER } from "./node-files";
import { requireRoot } from "./prerequisites";

/** A server as its provider hands it over: it boots, and answers SSH. */
const BARE_PACKAGES = "systemd systemd-sysv dbus openssh-server sudo iproute2 procps".split(" ");

export const DEBIAN_PINS = { DEBIAN_SUITE, BARE_PACKAGES };

/** The namespaces end with the program, so no mount or daemon outlives it, however it ends. */
const CONTAINED = ["--mount", "--pid", "--fork", "--kill-child"];
const env = {
  DEBIAN_FRONTEND: "noninteractive",
  LC_ALL: "C",
  PATH: "/usr/sbin:/usr/bin:/sbin:/bin",
  TMPDIR: undefined,
};

export function inRoot(root: string, ...argv: string[]): Promise<string> {
  return run("unshare", [...CONTAINED, `--root=${root}`, "--mount-proc", ...argv], { env });
}

export function aptGet(root: string, ...args: string[]): Promise<string> {
  const options = ["--yes", "--no-install-recommends", "-oAcquire::Retries=3", "-oDpkg::Use-Pty=0"];
  return inRoot(root, "apt-get", ...options, "-oDpkg::Options::=--force-unsafe-io", ...args);
}

function removeMatching(folder: string, name: RegExp): void {
  for (const entry of fs.readdirSync(folder)) if (name.test(entry)) fs.rmSync(path.join(folder, entry));
}

/** `options` choose the sources. No service starts, and no list or identity stays behind. */
export async function installInRoot(root: string, packages: readonly string[], ...options: string[]): Promise<void> {
  const noServiceStarts = path.join(root, "usr/sbin/policy-rc.d");
  fs.writeFileSync(noServiceStarts, "#!/bin/sh\nexit 101\n", { mode: 0o755 });
  await aptGet(root, ...options, "update");
  await aptGet(root, ...options, "install", ...packages);
  // Debian 12's apt has no `distclean`.
  await aptGet(root, "clean");
  removeMatching(path.join(root, "var/lib/apt/lists"), /_/);
  fs.rmSync(noServiceStarts);
  // What identifies a machine is written for each node.
  removeMatching(path.join(root, "etc"), /^(machine-id|hostname|hosts|resolv\.conf)$/);
  removeMatching(path.join(root, "etc/ssh"), /^ssh_host_/);
  removeMatching(path.join(root, "var/lib/dbus"), /^machine-id$/);
}

/** `root` is a root filesystem with sshd, sudo and one user. */
export async function ensureDebian(
  progress: Progress,
  suite: string = DEBIAN_SUITE,
): Promise<{ readonly root: string }> {
  const folder = await buildOnce(
    { name: "debian", pins: { ...DEBIAN_PINS, DEBIAN_SUITE: suite } },
    progress,
    async (target) => {
      requireRoot();
      await installSystemPackages({ debootstrap: "debootstrap", unshare: "util-linux", ...DEBIAN_KEYRING }, progress);
      progress("debian: building a root filesystem, once (about 1 min)");
      // It holds set-uid programs.
      fs.chmodSync(target, 0o700);
      const root = path.join(target, "root");
      await run("unshare", [...CONTAINED, "debootstrap", "--variant=minbase", suite, root], { env });
      // apt must find the mirror the way this machine does.
      fs.copyFileSync("/etc/hosts", path.join(root, "etc/hosts"));
      await installInRoot(root, BARE_PACKAGES);
      await inRoot(root, "useradd", "--create-home", "--shell=/bin/bash", `--uid=${NODE_USER.id}`, NODE_USER.name);
    },
  );
  return { root: path.join(folder, "root") };
}
