// Hosts that run a real sshd and nothing else, each in namespaces of its own. They start in a second, and can't run Kubernetes.
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { run } from "../../adapters/system/process";
import { sshRoot } from "./ssh-root";

export const SSH_USER = "admin";

const BOOT = `
root=$1 folder=$2 name=$3 key=$4
mount -t tmpfs -o mode=755 tmpfs "$folder"
cd "$folder"
mkdir upper work root
mount -t overlay overlay -o "lowerdir=$root,upperdir=upper,workdir=work" root
mount -t proc proc root/proc
hostname "$name"
ip link set lo up
echo "127.0.0.1 localhost $name" >root/etc/hosts
tr -d - </proc/sys/kernel/random/uuid >root/etc/machine-id
echo "${SSH_USER} ALL=(ALL) NOPASSWD: ALL" >root/etc/sudoers.d/${SSH_USER}
install -D -m 644 "$key.pub" root/home/${SSH_USER}/.ssh/authorized_keys
rm root/etc/ssh/ssh_host_*
mkdir -p root/run/sshd
exec chroot root sh -ec '
  useradd ${SSH_USER}
  ssh-keygen -q -t ed25519 -N "" -f /etc/ssh/ssh_host_ed25519_key
  exec /usr/sbin/sshd -D -e -o PerSourcePenalties=no'
`;

/** `device` of a host, on the switch of that name. This machine is on a switch only if `join` put it there. */
export interface Plug {
  readonly device: string;
  readonly address: string;
}

export class SshHosts {
  private readonly folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-hosts-"));
  readonly key = path.join(this.folder, "key");
  private readonly running = new Map<string, ChildProcess>();
  private readonly switches = new Set<string>();

  async start(name: string, plugs: readonly Plug[]): Promise<void> {
    if (!fs.existsSync(this.key)) await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", this.key]);
    const place = fs.mkdtempSync(path.join(this.folder, name));
    const apart = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child"];
    const boot = ["sh", "-ec", BOOT, "boot", await sshRoot(), place, name, this.key];
    // With the parent-death signal, a test run that is killed leaves no host behind.
    const child = spawn("setpriv", ["--pdeathsig", "KILL", ...apart, ...boot], { stdio: ["ignore", "ignore", "pipe"] });
    this.running.set(name, child);
    await new Promise((resolve, reject) => {
      let log = "";
      child.stderr.on("data", (chunk: Buffer) => (log += chunk.toString()).includes("listening") && resolve(log));
      child.once("close", () => reject(new Error(`${name} did not start:\n${log}`)));
    });
    for (const [index, { device, address }] of plugs.entries()) {
      const cable = ["link", "add", `p${child.pid}-${index}`, "up"];
      const far = ["peer", "name", device, "netns", this.initOf(name)];
      await run("ip", [...cable, "master", await this.switchOf(device), "type", "veth", ...far]);
      await this.sh(name, `ip address add ${address}/24 dev ${device}; ip link set ${device} up`);
    }
  }

  /** Gives this machine an address on a switch. */
  async join({ device, address }: Plug): Promise<void> {
    await run("ip", ["address", "add", `${address}/24`, "dev", await this.switchOf(device)]);
  }

  /** Runs a script as root without SSH, as on a console. */
  sh(name: string, script: string, ...args: string[]): Promise<string> {
    const enter = ["--target", this.initOf(name), "--all", "--root", "--wd"];
    return run("nsenter", [...enter, "sh", "-ec", script, "sh", ...args], { env: { PATH: "/usr/sbin:/usr/bin" } });
  }

  /** Leaves a program running on the host, and waits until it listens. */
  async serve(name: string, port: number, command: readonly string[]): Promise<void> {
    const wait = `for _ in $(seq 200); do ss -Hltn "sport = ${port}" | grep -q . && exit; sleep 0.1; done; exit 1`;
    await this.sh(name, `setsid --fork "$@" </dev/null >/dev/null 2>&1; ${wait}`, ...command);
  }

  async powerOff(name: string): Promise<void> {
    const child = this.running.get(name);
    this.running.delete(name);
    if (child?.kill("SIGKILL")) await once(child, "close");
  }

  async stop(): Promise<void> {
    await Promise.all([...this.running.keys()].map((name) => this.powerOff(name)));
    for (const device of this.switches) await run("ip", ["link", "delete", device]);
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  private initOf(name: string): string {
    const pid = this.running.get(name)?.pid;
    return fs.readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim();
  }

  private async switchOf(device: string): Promise<string> {
    if (this.switches.has(device)) return device;
    if (await run("ip", ["route", "show", "default"]))
      throw new Error("These hosts need a network with no way out. Run the test through `npm test`.");
    // A bridge would take a port's MAC address, and change it when that host is powered off.
    const mac = `02:00:00:00:00:${String(this.switches.size + 10)}`;
    await run("ip", ["link", "add", device, "address", mac, "up", "type", "bridge"]);
    this.switches.add(device);
    return device;
  }
}
