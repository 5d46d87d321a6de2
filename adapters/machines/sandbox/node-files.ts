import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { run } from "../../system/process";
import { PLAIN_FOLDERS } from "./container-config";

/** Made with the root filesystem. */
export const NODE_USER = { name: "debian", id: 1000 } as const;

/** They would act on the host's kernel or disks, or wait for what a container never has. */
const MASKED_UNITS = [
  "systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount",
  "systemd-modules-load.service systemd-pstore.service dev-hugepages.mount",
  "sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount",
  "console-getty.service getty-static.service apt-daily.timer apt-daily-upgrade.timer",
  "fstrim.timer e2scrub_all.timer e2scrub_reap.service",
  "lvm2-monitor.service lvm2-lvmpolld.socket dm-event.socket blk-availability.service",
].flatMap((line) => line.split(" "));

const SETTINGS = {
  // Pods ignore the first signal, which would make each shutdown last 90 s.
  "etc/systemd/system.conf.d/sandbox.conf": "[Manager]\nDefaultTimeoutStopSec=3s",
  "etc/systemd/journald.conf.d/sandbox.conf": "[Journal]\nReadKMsg=no\nAudit=no",
  // Once the port answers, logging in works.
  "etc/systemd/system/ssh.service.d/sandbox.conf": "[Unit]\nAfter=systemd-user-sessions.service",
  "etc/ssh/sshd_config.d/50-sandbox.conf": "HostKey /etc/ssh/ssh_host_ed25519_key",
};

interface NodeIdentity {
  readonly name: string;
  readonly address: string;
  readonly gateway: string;
  readonly clientPublicKey: string;
  readonly rootFilesystem: string;
}

export async function generateKey(file: string): Promise<void> {
  await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", "nestor-sandbox", "-f", file]);
}

/** Modes are set outright, since the caller's umask must not shape a node. */
function makeFolder(folder: string): void {
  if (fs.existsSync(folder)) return;
  makeFolder(path.dirname(folder));
  fs.mkdirSync(folder);
  fs.chmodSync(folder, 0o755);
}

/** Fills a new node's folder. `upper` is laid over the shared root filesystem, which `lower` points at. */
export async function writeNodeFiles(folder: string, node: NodeIdentity): Promise<void> {
  const upper = path.join(folder, "upper");
  const write = (file: string, text: string, mode: number = 0o644): void => {
    makeFolder(path.dirname(path.join(upper, file)));
    fs.writeFileSync(path.join(upper, file), `${text}\n`);
    fs.chmodSync(path.join(upper, file), mode);
  };
  for (const entry of ["root", ...PLAIN_FOLDERS]) makeFolder(path.join(folder, entry));
  fs.symlinkSync(node.rootFilesystem, path.join(folder, "lower"));

  for (const [file, text] of Object.entries(SETTINGS)) write(file, text);
  for (const unit of MASKED_UNITS) fs.symlinkSync("/dev/null", path.join(upper, "etc/systemd/system", unit));
  write("etc/hostname", node.name);
  write("etc/hosts", `127.0.0.1 localhost\n${node.address} ${node.name}`);
  write("etc/resolv.conf", `nameserver ${node.gateway}`);
  write("etc/machine-id", randomUUID().replaceAll("-", ""), 0o444);
  await generateKey(path.join(upper, "etc/ssh/ssh_host_ed25519_key"));

  const home = `home/${NODE_USER.name}`;
  write(`etc/sudoers.d/50-sandbox`, `${NODE_USER.name} ALL=(ALL) NOPASSWD: ALL`, 0o440);
  write(`${home}/.ssh/authorized_keys`, node.clientPublicKey.trim(), 0o600);
  for (const entry of [home, `${home}/.ssh`, `${home}/.ssh/authorized_keys`]) {
    fs.chownSync(path.join(upper, entry), NODE_USER.id, NODE_USER.id);
  }
}
