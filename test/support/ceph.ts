// Ceph's own daemons, from Debian's packages, with OSDs in memory and each on a host of its own. There is no Rook.
import execa from "execa";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { poll } from "../../adapters/system/wait";
import { unpackedDebian } from "../../offline/assembled/debian";

export const cephFiles = () =>
  unpackedDebian(console.error, ["ceph-mon", "ceph-mgr", "ceph-osd", "radosgw", "dash", "coreutils"], "forky");

const settings = (fsid: string, hosts: string[]) => `[global]
fsid = ${fsid}
mon_host = v2:127.0.0.1:3300
public_addr = 127.0.0.1
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
osd_objectstore = memstore
osd_crush_update_on_start = false
osd_pool_default_pg_autoscale_mode = off
osd_pool_default_size = ${Math.min(3, hosts.length)}
osd_pool_default_pg_num = 4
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
  fs.writeFileSync(path.join(folder, "own/etc/ceph/ceph.conf"), settings(fsid, hosts));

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
    /** The words that run a command among the daemons. */
    enter: ["unshare", "--mount", "sh", "-ec", ENTER, "enter", folder, tree],
    /** Its S3 daemon, in a realm, a zone group and a zone of that name, as Rook makes them. */
    async startGateway(name: string, port: number, ...flags: string[]) {
      const zone = ["realm", "zonegroup", "zone"].map((flag) => `--rgw-${flag}=${name}`);
      await run("radosgw-admin", "realm", "create", zone[0]!);
      await run("radosgw-admin", "zonegroup", "create", "--master", ...zone.slice(0, 2));
      await run("radosgw-admin", "zone", "create", "--master", ...zone);
      await run("radosgw-admin", "period", "update", "--commit", ...zone);
      const gateway = ["radosgw", "-f", `--rgw-frontends=beast endpoint=127.0.0.1:${port}`, ...zone];
      // It would ask for an encrypted connection, which needs the keys that this cluster lacks.
      const daemon = start([...gateway, "--log-to-stderr", "--ms-mon-client-mode=crc", ...flags], {
        reject: false,
        all: true,
      });
      daemons.set("rgw", daemon);
      const answers = () => fetch(`http://127.0.0.1:${port}/`).catch(() => undefined);
      if (!(await poll({ seconds: 60, pauseMs: 250 }, answers, Boolean))) {
        await kill("rgw");
        throw new Error(`radosgw did not start:\n${(await daemon).all?.slice(-2000)}`);
      }
      return (...args: string[]) => run("radosgw-admin", ...args, ...zone);
    },
    ceph: (...args: string[]) => start(["ceph", ...args], { reject: false }),
    async stop() {
      await Promise.all([...daemons.keys()].map(kill));
      fs.rmSync(folder, { recursive: true });
    },
  };
}
