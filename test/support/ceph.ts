// Ceph's own daemons, from Debian's packages, with OSDs in memory and each on a host of its own. There is no Rook.
import execa from "execa";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { unpackedDebian } from "../../offline/assembled/debian";

export const cephFiles = () =>
  unpackedDebian(console.error, ["ceph-mon", "ceph-mgr", "ceph-osd", "dash", "coreutils"], "forky");

const settings = (fsid: string) => `[global]
fsid = ${fsid}
mon_host = v2:127.0.0.1:3300
public_addr = 127.0.0.1
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
osd_objectstore = memstore
osd_crush_update_on_start = false
osd_pool_default_pg_autoscale_mode = off
mon_data_avail_warn = 0
mon_data_avail_crit = 0
mgr_stats_period = 1
log_to_file = false
run_dir = /var/lib/ceph
auth_allow_insecure_global_id_reclaim = false
admin_socket =
`;

// In a mount namespace of its own, so that nothing stays mounted behind a daemon.
const ENTER = `mount -t overlay overlay -o "lowerdir=$1/own:$2" "$1/root"
mount --bind "$1/data" "$1/root/var/lib/ceph"; mount --rbind /dev "$1/root/dev"; mount -t proc proc "$1/root/proc"
root=$1/root; shift 2; exec env -i PATH=/usr/bin:/usr/sbin chroot "$root" "$@"`;

export async function startCeph(hosts: string[]) {
  const [tree, fsid] = [await cephFiles(), randomUUID()];
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-ceph-"));
  const make = (...names: string[]) => names.map((name) => fs.mkdirSync(path.join(folder, name), { recursive: true }));
  make("root", "own/dev", "own/proc", "own/etc/ceph", "own/var/lib/ceph", "data/mon", "data/mgr/ceph-a");
  for (const name of ["lib", "lib64", "bin"]) fs.symlinkSync(`usr/${name}`, path.join(folder, "own", name));
  fs.writeFileSync(path.join(folder, "own/etc/ceph/ceph.conf"), settings(fsid));

  const start = (args: string[], options: execa.Options = {}) =>
    execa("unshare", ["--mount", "sh", "-ec", ENTER, "enter", folder, tree, ...args], options);
  const run = (...args: string[]) => start(args);
  const daemons = new Map<string, execa.ExecaChildProcess>();
  const launch = (kind: string, id: string) =>
    daemons.set(`${kind}.${id}`, start([`ceph-${kind}`, "-f", "-i", id], { reject: false, stdio: "ignore" }));
  const kill = async (name: string) => {
    const daemon = daemons.get(name)!;
    daemons.delete(name);
    if (daemon.kill("SIGKILL")) await once(daemon, "exit");
  };

  await run("monmaptool", "--create", "--fsid", fsid, "--addv", "a", "[v2:127.0.0.1:3300]", "/var/lib/ceph/map");
  await run("ceph-mon", "--mkfs", "-i", "a", "--monmap", "/var/lib/ceph/map");
  launch("mon", "a");
  launch("mgr", "a");
  for (const [id, host] of hosts.entries()) {
    const uuid = randomUUID();
    make(`data/osd/ceph-${id}`);
    await run("ceph", "osd", "new", uuid, `${id}`);
    await run("ceph-osd", "--mkfs", "-i", `${id}`, "--osd-uuid", uuid);
    await run("ceph", "osd", "crush", "add", `osd.${id}`, "1", "root=default", `host=${host}`);
    launch("osd", `${id}`);
  }
  return {
    start,
    run,
    kill,
    ceph: (...args: string[]) => start(["ceph", ...args], { reject: false }),
    async stop() {
      await Promise.all([...daemons.keys()].map(kill));
      fs.rmSync(folder, { recursive: true });
    },
  };
}
