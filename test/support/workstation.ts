// A newcomer's machine: an emulated VM with Debian's own kernel, a user who has sudo, and a clone of this checkout.
import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { run } from "../../adapters/system/process";
import { cacheRoot, packageRoot } from "../../adapters/system/project";
import { poll } from "../../adapters/system/wait";
import { condaEnvironment } from "../../adapters/toolchain/conda";
import { shellCommand } from "../../model/common/shell";
import { ensureWorkstationGuest } from "./debian-guest";
import { IN_CHECKOUT, succeeds } from "./project";

export const USER = "debian";
export const HOME = `/home/${USER}`;
/** The tests have a network namespace to themselves. */
const SSH_PORT = 2222;
/** Hardening and accounting that are slow to emulate, and that no program depends on. */
const FOR_EMULATION = "mitigations=off init_on_alloc=0 randomize_kstack_offset=off norandmaps nowatchdog psi=0 quiet";
/**
 * Emulation is some twenty times slower than the host, and kubeadm gives up after four minutes. Told that its time
 * hash counter runs at 15 GHz, the guest's clock runs about six times slower, and so do all its timeouts.
 */
const SLOW_CLOCK = "tsc_early_khz=15000000 tsc=reliable clocksource=tsc";
/** Entries of the cache that only the tests use, and that would double the disk. */
const TESTS_OWN = /^(node-\d+|[a-z]+-guest|api-server|ansible-lint|lima|seaweedfs)-[0-9a-f]+$/;

export function ensureNode(progress: (line: string) => void = () => undefined) {
  return condaEnvironment("node-22", ["nodejs=22"], progress);
}

/** A disk with the clone, its packages, Node.js and the cache of tools, since the VM has no network. */
async function makeHomeDisk(disk: string, node: string) {
  // Beside the cache, for the hard links.
  const home = fs.mkdtempSync(path.join(cacheRoot(), "home-"));
  try {
    const tools = path.join(home, ".cache/nestor/tools");
    const clone = path.join(home, "nestor");
    for (const folder of [tools, clone]) fs.mkdirSync(folder, { recursive: true });
    const entries = fs.readdirSync(path.join(cacheRoot(), "tools")).filter((name) => !TESTS_OWN.test(name));
    await run("cp", ["-al", ...entries, tools], { cwd: path.join(cacheRoot(), "tools") });
    await run("cp", ["-al", node, path.join(home, "node")]);
    const tracked = (await run("git", ["ls-files", "-z"], IN_CHECKOUT)).split("\0").filter(Boolean);
    await run("cp", ["-a", "--parents", ...tracked, clone], { cwd: packageRoot });
    await run("cp", ["-aH", "node_modules", clone], { cwd: packageRoot });
    await run("mke2fs", ["-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", home, disk, "40G"]);
  } finally {
    await run("rm", ["-rf", "--one-file-system", home]);
  }
}

/** The cache stays root's, as a set-up under sudo that was cut short leaves it. */
function accountScript(publicKey: string) {
  return `
    useradd --no-create-home --shell /bin/bash --groups sudo ${USER}
    echo '${USER} ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/${USER}
    mkdir ${HOME} && echo '/dev/vdb ${HOME} ext4 defaults 0 0' >>/etc/fstab && mount ${HOME}
    mkdir ${HOME}/.ssh && echo ${shellCommand([publicKey])} >${HOME}/.ssh/authorized_keys
    echo 'export PATH=$HOME/node/bin:$PATH OPENSSL_CONF=/dev/null' >${HOME}/.profile
    chown ${USER}: ${HOME} && chown -hR ${USER}: ${HOME}/.ssh ${HOME}/.profile ${HOME}/nestor
    # A conda environment names the folder that it was made in.
    made=${shellCommand([path.join(cacheRoot(), "tools")])}
    [ -e "$made" ] || { mkdir -p "\${made%/*}" && ln -s ${HOME}/.cache/nestor/tools "$made"; }`;
}

export async function startWorkstation() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-workstation-"));
  const at = (name: string) => path.join(folder, name);
  const guest = await ensureWorkstationGuest();
  await makeHomeDisk(at("home.raw"), await ensureNode());
  await run("qemu-img", ["create", "-f", "qcow2", "-F", "qcow2", "-b", `${guest}/root.qcow2`, at("root.qcow2")]);
  await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", at("key")]);
  const publicKey = fs.readFileSync(at("key.pub"), "utf8").trim();

  const credential = `systemd.set_credential_binary=ssh.authorized_keys.root:${btoa(publicKey)}`;
  const qemu = execa(
    "qemu-system-x86_64",
    [
      // Programs use the wide instructions of a later processor, and those are slow to emulate.
      ...["-machine", "q35", "-accel", "tcg,thread=multi,tb-size=2048", "-cpu", "Westmere", "-smp", "2", "-m", "8G"],
      ...["-kernel", `${guest}/vmlinuz`, "-initrd", `${guest}/initrd`],
      ...["-append", `root=/dev/vda rw console=ttyS0 ${FOR_EMULATION} ${SLOW_CLOCK} ${credential}`],
      ...["-drive", `file=${at("root.qcow2")},if=virtio,cache=unsafe`],
      ...["-drive", `file=${at("home.raw")},if=virtio,cache=unsafe,format=raw`],
      ...["-nic", `user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:${SSH_PORT}-:22`],
      ...["-display", "none", "-serial", `file:${at("console.log")}`],
    ],
    { reject: false, all: true },
  );

  const options = ["BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR"];
  const ssh = (user: string, script: string) =>
    execa(
      "ssh",
      [
        ...["-F", "/dev/null", "-i", at("key"), "-p", `${SSH_PORT}`, "-oConnectTimeout=60"],
        ...options.map((option) => `-o${option}`),
        ...[`${user}@127.0.0.1`, shellCommand(["bash", "-lec", script])],
      ],
      { reject: false, all: true, stdin: "ignore" },
    );
  const BOOT_ID = "cat /proc/sys/kernel/random/boot_id";
  async function booted(user: string, former = "") {
    const look = async () => (qemu.exitCode === null ? (await ssh(user, BOOT_ID)).stdout : "ended");
    const id = await poll({ seconds: 600, pauseMs: 2000 }, look, (seen) => seen !== "" && seen !== former);
    if (/^[0-9a-f-]{36}$/.test(id) && id !== former) return;
    const said = qemu.exitCode === null ? fs.readFileSync(at("console.log"), "utf8").slice(-3000) : (await qemu).all;
    throw new Error(`The VM did not boot:\n${said}`);
  }
  async function remove() {
    qemu.kill("SIGKILL");
    await qemu;
    fs.rmSync(folder, { recursive: true, force: true });
  }

  try {
    await booted("root");
    await succeeds(ssh("root", accountScript(publicKey)));
  } catch (error) {
    await remove();
    throw error;
  }
  return {
    /** In the user's login shell, in the clone. */
    shell: (script: string) => ssh(USER, `cd nestor; ${script}`),
    async reboot() {
      const former = (await succeeds(ssh(USER, BOOT_ID))).stdout;
      // An orderly shutdown waits 90 s for a running node, which on the slowed clock is nine minutes.
      await ssh(USER, "sync; sudo systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot -ff");
      await booted(USER, former);
    },
    remove,
  };
}
