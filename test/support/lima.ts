import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { stringify } from "yaml";
import { setTimeout as sleep } from "node:timers/promises";
import { attempt, run } from "../../adapters/system/process";
import { packageRoot, toolPath } from "../../adapters/system/project";
import { shellCommand } from "../../model/common/shell";
import { TOOLS } from "../../adapters/toolchain/catalogue";
import { link } from "../../adapters/toolchain/links";
import { createBench } from "./bench";

const NOBODY = "65534";

/**
 * A LIMA_HOME of the test's own, with the real limactl. That refuses root, so as root a copy of it runs as `nobody`.
 * Lima's Debian image is replaced by `guest` (root.qcow2, vmlinuz, initrd), or by a blank disk that is never booted.
 */
export async function createLima(guest?: string) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "lima-"));
  const at = (...parts: string[]) => path.join(folder, ...parts);
  const real = fs.realpathSync(toolPath("limactl", packageRoot));
  for (const made of ["bin", "share", "image", "templates/_images", "home", "tmp", "path"])
    fs.mkdirSync(at(made), { recursive: true });
  fs.copyFileSync(real, at("bin/limactl"));
  await run("cp", ["-rL", path.join(real, "../../share/lima"), at("share")]);

  if (guest) await run("cp", ["-r", `${guest}/.`, at("image")]);
  else await run("qemu-img", ["create", "-f", "qcow2", at("image/root.qcow2"), "1M"]);
  const boot = {
    kernel: { location: at("image/vmlinuz"), cmdline: "root=/dev/vda rw console=ttyS0 mitigations=off" },
    initrd: { location: at("image/initrd") },
  };
  const images = [{ location: at("image/root.qcow2"), ...(guest ? boot : {}) }];
  fs.writeFileSync(at("templates/_images/debian-13.yaml"), stringify({ images, firmware: { legacyBIOS: true } }));

  const asRoot = process.getuid?.() === 0;
  const demote = asRoot ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : [];
  const settings = [
    `HOME=${at("home")}`,
    `XDG_CACHE_HOME=${at("home/cache")}`,
    `LIMA_HOME=${at("home/.lima")}`,
    `TMPDIR=${at("tmp")}`,
  ];
  const command = shellCommand([...demote, "env", ...settings, at("bin/limactl")]);
  // What nestor writes there as root would be its user's own.
  const handOver = asRoot ? shellCommand(["chown", "-fhR", `${NOBODY}:${NOBODY}`, at("home/.lima/_networks")]) : "";
  fs.writeFileSync(at("limactl"), `#!/bin/sh\n${handOver}\nexec ${command} "$@"\n`, { mode: 0o755 });
  if (asRoot) await run("chown", ["-R", `${NOBODY}:${NOBODY}`, folder]);

  // Set-up would otherwise replace the link with a limactl of the developer's own.
  fs.symlinkSync(at("limactl"), at("path/limactl"));

  const before = { ...process.env };
  Object.assign(process.env, {
    LIMA_HOME: at("home/.lima"),
    PATH: `${at("path")}:${process.env.PATH}`,
    LIMA_TEMPLATES_PATH: at("templates"),
    XDG_STATE_HOME: at("state"),
    // Programs use the wide instructions of a later processor, and those are slow to emulate.
    QEMU_SYSTEM_X86_64: "qemu-system-x86_64 -machine q35 -accel tcg,thread=multi -cpu Westmere",
  });
  const benches: ReturnType<typeof createBench>[] = [];
  const filesEndingIn = (ending: string) =>
    fs
      .readdirSync(at("home/.lima"), { recursive: true, encoding: "utf8" })
      .filter((file) => file.endsWith(ending))
      .map((file) => at("home/.lima", file));
  const linkInto = (root: string) =>
    link(
      "lima",
      TOOLS.lima,
      { origin: `${at("path/limactl")}, found on PATH`, links: { "bin/limactl": at("limactl") } },
      root,
    );
  /** Ends Lima's SSH connection to each VM, and the forwards with it. */
  async function dropConnections() {
    for (const socket of filesEndingIn("/ssh.sock"))
      await attempt("ssh", ["-F", "/dev/null", "-S", socket, "-O", "exit", "vm"]);
    await sleep(500);
  }
  return {
    folder,
    dropConnections,
    /** Kills this Lima's VMs, their agents and its network, which leaves their locks and sockets behind. */
    async cutPower() {
      const pids = filesEndingIn(".pid").map((file) => Number(fs.readFileSync(file, "utf8")));
      for (const pid of pids) process.kill(pid, "SIGKILL");
      await dropConnections();
      while (pids.some((pid) => fs.existsSync(`/proc/${pid}`))) await sleep(100);
    },
    home: at("home/.lima"),
    program: at("limactl"),
    bench(file: Record<string, unknown>) {
      const bench = createBench(file);
      linkInto(bench.root);
      fs.symlinkSync(toolPath("ansible-playbook", packageRoot), toolPath("ansible-playbook", bench.root));
      benches.push(bench);
      return bench;
    },
    remove() {
      process.env = before;
      benches.forEach((bench) => bench.remove());
      fs.rmSync(folder, { recursive: true, force: true });
    },
  };
}
