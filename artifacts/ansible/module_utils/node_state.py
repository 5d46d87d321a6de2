"""The reader of a node's facts. It runs as root and changes nothing. Modules import it, and nestor sends it over SSH:

python3 -          waits for the node's lock, and prints the state that plans and playbooks start from
python3 - DISKS    prints what the audits judge
"""

import collections
import contextlib
import fcntl
import glob
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from typing import Any

LOCK = "/run/lock/nestor.lock"
SOURCES_HASH = "/etc/nestor/supply"
# Present from the start of an init, join or reset until its end.
UNFINISHED = "/etc/nestor/unfinished"
# Holds the marker of the stack that put this node in a cluster.
ORIGIN = "/etc/kubernetes/nestor-origin"
# One file for each service whose new configuration is written but not yet in force.
UNAPPLIED = "/run/nestor-unapplied"
# One file for each hardening tag that is applied.
HARDENING_RECORDS = "/etc/nestor/hardening"
# What a change of a setting has replaced, until the change is seen to work.
PUT_BACK = "/etc/kubernetes/nestor-put-back.json"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
RUNTIME_CONFIG = "/etc/containerd/config.toml"
OWN_RUNTIME_SETTINGS = "version sandbox use_local_image_pull SystemdCgroup disable_apparmor restrict_oom_score_adj".split()
# nestor's own values, and those that one release of containerd or another prints as its defaults.
USUAL_RUNTIME_PATHS = (
    'config_path = "/etc/containerd/certs.d"',
    'config_path = "/etc/containerd/certs.d:/etc/docker/certs.d"',
    'imports = ["/etc/containerd/conf.d/*.toml"]',
    'imports = ["/etc/containerd/config.toml"]',
)
TIME_SOURCES = ("/etc/chrony/sources.d/nestor.sources", "/etc/systemd/timesyncd.conf.d/90-nestor.conf")
PREPARED_SERVICES = ("containerd", "kubelet", "keepalived")
SERVICES = (*PREPARED_SERVICES, "nestor-bridge", "nestor-routes", "etcd-snapshot.timer", "nestor-certificates.timer")
SYSCTL_FILE = "/etc/sysctl.d/99-kubernetes.conf"
ROUTE_PROTOCOL = "177"
HARDENING_SERVICES = ("unattended-upgrades", "postfix", "auditd", "fail2ban", "ufw", "smartmontools")
# The snapshots of etcd and their copies are judged by their age, since one may be missed.
JOBS = r"backup(?!-copy)[\w-]*|certificates|watch"
DAY = 86400


def read(path, errors="strict"):
    try:
        with open(path, encoding="utf-8", errors=errors) as file:
            return file.read()
    except FileNotFoundError:
        return ""


def output(*argv, timeout=None):
    if not shutil.which(argv[0]):
        return ""
    try:
        return subprocess.run(argv, capture_output=True, text=True, timeout=timeout, check=False).stdout
    except subprocess.TimeoutExpired:
        return ""


def first_match(pattern, text):
    match = re.search(pattern, text, re.MULTILINE)
    return match.group(1) if match else ""


@contextlib.contextmanager
def node_lock(mode=fcntl.LOCK_EX):
    """One change at a time. Work that outlived its SSH session still holds this, so the next run waits for it."""
    descriptor = os.open(LOCK, os.O_CREAT | os.O_RDONLY, 0o600)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


def is_member():
    return os.path.exists("/etc/kubernetes/kubelet.conf") and not os.path.exists(UNFINISHED)


def holds_control_plane():
    return os.path.exists("/etc/kubernetes/manifests/kube-apiserver.yaml") or os.path.isdir("/var/lib/etcd/member")


def virtualization():
    kinds = (kind for kind in ("container", "vm") if output("systemd-detect-virt", "--" + kind).strip() not in ("", "none"))
    return next(kinds, "")


def api_address():
    return first_match(r"^([\d.]+)\s.*\bcluster-api\b", read("/etc/hosts", "replace"))


def running_services():
    states = output("systemctl", "is-active", *SERVICES).split()
    return [name for name, state in zip(SERVICES, states) if state == "active"]


def bridge_routes():
    routes = json.loads(output("ip", "-json", "route", "show", "proto", ROUTE_PROTOCOL) or "[]")
    return {route["dst"]: route.get("gateway", "") for route in routes}


def links_by_address():
    links = json.loads(output("ip", "-4", "-json", "address") or "[]")
    return {address["local"]: link for link in links for address in link.get("addr_info", [])}


def site_registries():
    return [path for path in glob.glob("/etc/containerd/certs.d/*/hosts.toml") if read(path).startswith("# nestor: site")]


def runtime_settings() -> list[str]:
    """The settings and tables of config.toml that are neither containerd's defaults nor such as nestor writes."""

    def lines_of(text: str) -> list[str]:
        lines = [re.sub(r"\s*=\s*", " = ", line.strip().replace("'", '"'), count=1) for line in text.splitlines()]
        return [line for line in lines if re.match(r"\w+ = |\[.*\.(runtimes|mirrors|configs)\.(?!runc\b)", line)]

    given, usual = lines_of(read(RUNTIME_CONFIG, "replace")), lines_of(output("containerd", "config", "default"))
    names = {line.split(" = ")[0] for line in usual} - set(OWN_RUNTIME_SETTINGS)
    # A name that this containerd no longer has is a default of the one that wrote the file.
    found = [line for line in given if line not in usual and (line.startswith("[") or line.split(" = ")[0] in names)]
    found = [line for line in found if line not in USUAL_RUNTIME_PATHS]
    # nestor's own file names a single snapshotter and runtime, and an empty value asks for nothing.
    found = [line for line in found if not re.search(r' = (""|\[\]|"overlayfs"|"io.containerd.runc.v2")$', line)]
    return list(dict.fromkeys(found)) + ([] if "SystemdCgroup = true" in given else ["SystemdCgroup = false"])


def installed_bridge_mtu():
    """0 if its unit sets none, and None unless both units are enabled, with a script that closes the ports."""
    units = ["/etc/systemd/system/multi-user.target.wants/nestor-%s.service" % name for name in ("bridge", "routes")]
    if not all(map(os.path.exists, units)) or "close_ports" not in read("/usr/local/sbin/nestor-cni"):
        return None
    return int(first_match(r"^ExecStart=.*/routes (\d+)$", read(units[0])) or 0)


def tuned():
    def texts(pattern):
        return {path: read(path, "replace") for path in glob.glob(pattern)}

    def by_name(pattern):
        return {os.path.splitext(os.path.basename(path))[0]: text for path, text in texts(pattern).items()}

    def digest(path):
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()

    return {
        "lastApplied": by_name("/etc/kubernetes/nestor-settings/*"),
        "manifests": by_name("/etc/kubernetes/manifests/kube-*.yaml"),
        "files": {path: digest(path) for path in glob.glob("/etc/kubernetes/files/*/*") if os.path.isfile(path)},
        "certificate": read("/etc/kubernetes/pki/apiserver.crt"),
        "kubelet": read(KUBELET_CONFIG, "replace"),
        "timeServers": re.split(r"[\s=]+", "".join(read(path, "replace") for path in TIME_SOURCES)),
        "chrony": os.path.exists("/usr/sbin/chronyd"),
        "halfApplied": os.path.exists(PUT_BACK),
    }


def has_cgroup_v1():
    return not os.path.exists("/sys/fs/cgroup/cgroup.controllers")


def node_state():
    network = read("/etc/cni/net.d/10-nestor-bridge.conflist")
    balancer = read("/etc/keepalived/keepalived.conf")
    kind = virtualization()
    links = links_by_address()
    return {
        "member": is_member(),
        "control": holds_control_plane(),
        "unfinished": read(UNFINISHED).strip(),
        "origin": read(ORIGIN).strip(),
        "authority": read("/etc/kubernetes/pki/ca.crt"),
        "user": os.environ.get("SUDO_USER", "root"),
        "container": kind == "container",
        "virtual": kind != "",
        "cgroupV1": has_cgroup_v1(),
        "mtus": {address: link["mtu"] for address, link in links.items()},
        "interfaces": {address: link["ifname"] for address, link in links.items()},
        "wireguard": os.path.isdir("/sys/module/wireguard"),
        "kubeletVersion": first_match(r"v(\d+\.\d+\.\d+)", output("kubelet", "--version")),
        "containerdVersion": first_match(r" v?(\d+\.\d+\.\d+)", output("containerd", "--version")),
        "running": running_services(),
        "unapplied": any(os.path.exists(os.path.join(UNAPPLIED, name)) for name in PREPARED_SERVICES),
        "apiAddress": api_address(),
        "balancer": first_match(r"^# nestor: (.*)$", balancer),
        "podSubnet": first_match(r'"subnet": "(.*?)"', network),
        "podMtu": int(first_match(r'"mtu": (\d+)', network) or 0),
        "installedBridgeMtu": installed_bridge_mtu(),
        "routes": bridge_routes(),
        "portAddresses": first_match(r"-d (\S+) -j RETURN", read("/run/nestor-ports.rules")),
        "snapshots": len(glob.glob("/var/lib/etcd-backups/etcd-*.db")),
        "snapshotTime": first_match(r"^OnCalendar=(.*)$", read("/etc/systemd/system/etcd-snapshot.timer")),
        "hardening": [os.path.basename(path)[:-5] for path in sorted(glob.glob(HARDENING_RECORDS + "/*.json"))],
        "supply": read(SOURCES_HASH).strip(),
        "runtimeSettings": runtime_settings() if is_member() and not read(SOURCES_HASH) and not read(ORIGIN) else [],
        "siteRegistries": site_registries(),
        "tuned": tuned(),
    }


def text_of(path):
    return read(path, "replace")


def answer(*argv):
    return output(*argv, timeout=4).strip()


def day_of(path):
    return int(os.path.getmtime(path) // DAY) if os.path.exists(path) else None


def hardening_services():
    blocks = answer("systemctl", "show", "--property=LoadState,ActiveState,UnitFileState", *HARDENING_SERVICES).split("\n\n")
    return {
        unit: {
            "installed": "LoadState=loaded" in block,
            "enabled": "UnitFileState=enabled" in block,
            "active": "ActiveState=active" in block,
        }
        for unit, block in zip(HARDENING_SERVICES, blocks, strict=False)
    }


def accounts():
    rows = [line.split(":") for line in text_of("/etc/shadow").splitlines()]
    return [
        {"name": row[0], "changedDay": int(row[2] or 0), "maxDays": int(row[4] or 99999)}
        for row in rows
        if len(row) > 4 and not row[1].startswith(("!", "*"))
    ]


def certificates():
    paths = glob.glob("/etc/kubernetes/pki/**/*.crt", recursive=True)
    found = {os.path.relpath(path, "/etc/kubernetes"): {"pem": text_of(path)} for path in paths}
    for path in glob.glob("/etc/kubernetes/*.conf"):
        if data := first_match(r"client-certificate-data: *(\S+)", text_of(path)):
            found[os.path.basename(path)] = {"base64": data}
    # This file also holds the key.
    if kubelet := text_of("/var/lib/kubelet/pki/kubelet-client-current.pem"):
        pem = first_match(r"(-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----)", kubelet)
        found["kubelet-client-current.pem"] = {"pem": pem}
    return found


def snapshot_facts():
    if not os.path.exists("/etc/kubernetes/manifests/etcd.yaml"):
        return None
    newest = max(glob.glob("/var/lib/etcd-backups/etcd-[0-9]*.db"), default=None)
    return {
        "scheduled": answer("systemctl", "is-active", "etcd-snapshot.timer") == "active",
        "ageSeconds": newest and int(time.time() - os.path.getmtime(newest)),
    }


def disk_facts(path):
    return {
        "path": path,
        "exists": os.path.exists(path),
        "mounted": answer("lsblk", "--noheadings", "--output", "MOUNTPOINTS", path) != "",
        "signatures": sorted(set(answer("wipefs", "--no-act", "--noheadings", "--output", "TYPE", path).split())),
    }


def bans_in(jail):
    return int(first_match(r"Currently banned:\s*(\d+)", answer("fail2ban-client", "status", jail)) or 0)


def usage_of(path: str, volume: str | None) -> dict[str, Any]:
    """As df counts it: what is reserved for root is not room."""
    found = os.statvfs(path)
    used = found.f_blocks - found.f_bfree
    share = 100 * used // (used + found.f_bavail or 1)
    # CephFS has no limit on inodes, and says that -1 are free.
    inodes = 100 * (found.f_files - found.f_ffree) // found.f_files if 0 <= found.f_ffree < found.f_files else 0
    return {"path": path, "volume": volume, "bytes": share, "inodes": inodes}


def filesystems() -> list[dict[str, Any]]:
    """Each local disk and each mounted volume, once. A volume that is a folder of a disk fills with that disk."""
    mounts = collections.defaultdict(list)
    for line in text_of("/proc/self/mountinfo").splitlines():
        (_, _, device, _, escaped, options, *_), (kind, source, *_) = (half.split(" ") for half in line.split(" - ", 1))
        path = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code.group(1), 8)), escaped)
        volume = first_match(r"/volumes/kubernetes\.io~(?:csi|local-volume|nfs|iscsi|fc)/([^/]+)", path)
        volume = volume or first_match(r"/(pvc-[0-9a-f-]{36})", path)
        is_disk = (source.startswith("/dev/") or kind == "zfs") and not re.search(r"/kubelet/(pods|plugins)/", path)
        if options.startswith("rw") and (volume or is_disk):
            # The volumes of one CephFS or NFS server share a device, and not a quota.
            mounts[(device, kind.startswith(("ceph", "nfs")) and volume)].append((bool(volume), len(path), path, volume or None))
    found = []

    def measure(path: str, volume: str | None) -> None:
        with contextlib.suppress(OSError):
            found.append(usage_of(path, volume))

    # A mount whose server is gone never answers.
    threads = [threading.Thread(target=measure, args=min(paths)[2:], daemon=True) for paths in mounts.values()]
    deadline = time.monotonic() + 2
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return sorted(found, key=lambda usage: usage["path"])


def inotify_use() -> list[dict[str, Any]]:
    used = collections.Counter()
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(link) == "anon_inode:inotify":
                user = os.lstat(link.split("/fd/")[0]).st_uid
                used["instances", user] += 1
                used["watches", user] += read(link.replace("/fd/", "/fdinfo/")).count("inotify wd:")
    limits = {what: int(text_of("/proc/sys/fs/inotify/max_user_" + what) or 0) for what in ("instances", "watches")}
    return [{"what": what, "user": user, "used": count, "limit": limits[what]} for (what, user), count in used.items() if limits[what]]


def last_words(unit: str) -> str:
    run = answer("systemctl", "show", "--property=InvocationID", "--value", unit)
    return answer("journalctl", "-q", "-o", "cat", "-n", "4", "_SYSTEMD_INVOCATION_ID=" + run)[-800:]


def jobs() -> list[dict[str, Any]]:
    units = answer("systemctl", "list-units", "--plain", "--no-legend", "--state=failed,activating", "nestor-*.service")
    return [
        {"name": name, "isRunning": state != "failed", "log": last_words(name) if state == "failed" else ""}
        for name, _, state in re.findall(r"(?m)^(nestor-(%s))\.service +loaded +(\S+)" % JOBS, units)
    ]


def audit_facts(asked):
    """What the audits judge. `asked` names the disks to look at. No key is in it."""
    units = hardening_services()

    def if_active(unit, *argv):
        return answer(*argv) if units.get(unit, {}).get("active") else ""

    release = text_of("/etc/os-release")
    api_server = text_of("/etc/kubernetes/manifests/kube-apiserver.yaml")
    jails = first_match(r"Jail list:\s*(.*)", if_active("fail2ban", "fail2ban-client", "status")).replace(",", " ").split()
    upgrades = if_active("unattended-upgrades", "apt-config", "dump", "Unattended-Upgrade")
    smart = if_active("smartmontools", "smartctl", "--health", asked["metadataDisk"]) if asked.get("metadataDisk") else ""
    return {
        "system": first_match(r'^ID="?(\w+)', release) + " " + first_match(r'^VERSION_ID="?([\w.]+)', release),
        "virtualization": virtualization(),
        "kernel": os.uname().release,
        "uptimeSeconds": int(float(text_of("/proc/uptime").split()[0])),
        "lastChange": (text_of("/var/log/cluster-bootstrap.log").splitlines() or [""])[-1],
        "user": os.environ.get("SUDO_USER", "root"),
        "installDay": day_of("/etc/machine-id"),
        "accountsWithPassword": accounts(),
        "sshd": dict(line.partition(" ")[::2] for line in answer("/usr/sbin/sshd", "-T").splitlines()),
        "services": units,
        "upgradeRebootTime": first_match(r'Automatic-Reboot-Time "(.*)"', upgrades),
        "lastUpgradeDay": day_of("/var/lib/apt/periodic/unattended-upgrades-stamp"),
        "relayHost": first_match(r"^relayhost *= *(\S+)", text_of("/etc/postfix/main.cf")),
        "rootAlias": first_match(r"^root:? +(.+)", text_of("/etc/postfix/root_alias") + text_of("/etc/aliases")),
        "auditRules": len(re.findall(r"^-", if_active("auditd", "auditctl", "-l"), re.MULTILINE)),
        "bans": {jail: bans_in(jail) for jail in jails},
        "firewall": if_active("ufw", "ufw", "status"),
        "diskHealth": first_match(r"(?:test result|Health Status): *(\S+)", smart),
        "systemdCgroup": first_match(r"^\s*SystemdCgroup *= *(\w+)", text_of(RUNTIME_CONFIG)) == "true",
        "kubeadm": answer("kubeadm", "version", "--output", "short"),
        "apiAddress": api_address(),
        "apiServerFlags": re.findall(r"- --([\w-]+)", api_server),
        "certificates": certificates(),
        "snapshots": snapshot_facts(),
        "disks": [disk_facts(path) for path in dict.fromkeys(asked["disks"] + sorted(glob.glob(asked.get("diskGlob", ""))))],
        "hasRookState": bool(glob.glob("/var/lib/rook/*")),
        "filesystems": filesystems(),
        "inotify": inotify_use(),
        "jobs": jobs(),
    }


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(audit_facts(json.loads(sys.argv[1]))))
    else:
        with node_lock(fcntl.LOCK_SH):
            print(json.dumps(node_state()))
