"""Prints what the audits judge of one host, as JSON. Runs as root on the node, changes nothing and prints no key."""

import glob
import json
import os
import re
import sys
import time

import node_state
from node_state import api_address, first_match, virtualization

UNITS = ["unattended-upgrades", "postfix", "auditd", "fail2ban", "ufw", "smartmontools"]
DAY = 86400
asked = json.loads(sys.argv[1])


def read(path):
    return node_state.read(path, "replace")


def output(*command):
    return node_state.output(*command, timeout=4).strip()


def day_of(path):
    return int(os.path.getmtime(path) // DAY) if os.path.exists(path) else None


def services():
    blocks = output("systemctl", "show", "--property=LoadState,ActiveState,UnitFileState", *UNITS).split("\n\n")
    return {
        unit: {
            "installed": "LoadState=loaded" in block,
            "enabled": "UnitFileState=enabled" in block,
            "active": "ActiveState=active" in block,
        }
        for unit, block in zip(UNITS, blocks, strict=False)
    }


def accounts():
    rows = [line.split(":") for line in read("/etc/shadow").splitlines()]
    return [
        {"name": row[0], "changedDay": int(row[2] or 0), "maxDays": int(row[4] or 99999)}
        for row in rows
        if len(row) > 4 and not row[1].startswith(("!", "*"))
    ]


def certificates():
    paths = glob.glob("/etc/kubernetes/pki/**/*.crt", recursive=True)
    found = {os.path.relpath(path, "/etc/kubernetes"): {"pem": read(path)} for path in paths}
    for path in glob.glob("/etc/kubernetes/*.conf"):
        if data := first_match(r"client-certificate-data: *(\S+)", read(path)):
            found[os.path.basename(path)] = {"base64": data}
    # This file also holds the key.
    if kubelet := read("/var/lib/kubelet/pki/kubelet-client-current.pem"):
        pem = first_match(r"(-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----)", kubelet)
        found["kubelet-client-current.pem"] = {"pem": pem}
    return found


def snapshots():
    if not os.path.exists("/etc/kubernetes/manifests/etcd.yaml"):
        return None
    newest = max(glob.glob("/var/lib/etcd-backups/etcd-[0-9]*.db"), default=None)
    return {
        "scheduled": output("systemctl", "is-active", "etcd-snapshot.timer") == "active",
        "ageSeconds": newest and int(time.time() - os.path.getmtime(newest)),
    }


def disk(path):
    return {
        "path": path,
        "exists": os.path.exists(path),
        "mounted": output("lsblk", "--noheadings", "--output", "MOUNTPOINTS", path) != "",
        "signatures": sorted(set(output("wipefs", "--no-act", "--noheadings", "--output", "TYPE", path).split())),
    }


units = services()


def if_active(unit, *command):
    return output(*command) if units.get(unit, {}).get("active") else ""


def bans(jail):
    return int(first_match(r"Currently banned:\s*(\d+)", output("fail2ban-client", "status", jail)) or 0)


release = read("/etc/os-release")
api_server = read("/etc/kubernetes/manifests/kube-apiserver.yaml")
jails = first_match(r"Jail list:\s*(.*)", if_active("fail2ban", "fail2ban-client", "status")).replace(",", " ").split()
upgrades = if_active("unattended-upgrades", "apt-config", "dump", "Unattended-Upgrade")
smart = if_active("smartmontools", "smartctl", "--health", asked["metadataDisk"]) if asked.get("metadataDisk") else ""
facts = {
    "system": first_match(r'^ID="?(\w+)', release) + " " + first_match(r'^VERSION_ID="?([\w.]+)', release),
    "virtualization": virtualization(),
    "kernel": os.uname().release,
    "uptimeSeconds": int(float(read("/proc/uptime").split()[0])),
    "lastChange": (read("/var/log/cluster-bootstrap.log").splitlines() or [""])[-1],
    "user": os.environ.get("SUDO_USER", "root"),
    "installDay": day_of("/etc/machine-id"),
    "accountsWithPassword": accounts(),
    "sshd": dict(line.partition(" ")[::2] for line in output("/usr/sbin/sshd", "-T").splitlines()),
    "services": units,
    "upgradeRebootTime": first_match(r'Automatic-Reboot-Time "(.*)"', upgrades),
    "lastUpgradeDay": day_of("/var/lib/apt/periodic/unattended-upgrades-stamp"),
    "relayHost": first_match(r"^relayhost *= *(\S+)", read("/etc/postfix/main.cf")),
    "rootAlias": first_match(r"^root:? +(.+)", read("/etc/postfix/root_alias") + read("/etc/aliases")),
    "auditRules": len(re.findall(r"^-", if_active("auditd", "auditctl", "-l"), re.MULTILINE)),
    "bans": {jail: bans(jail) for jail in jails},
    "firewall": if_active("ufw", "ufw", "status"),
    "diskHealth": first_match(r"(?:test result|Health Status): *(\S+)", smart),
    "systemdCgroup": first_match(r"^\s*SystemdCgroup *= *(\w+)", read("/etc/containerd/config.toml")) == "true",
    "kubeadm": output("kubeadm", "version", "--output", "short"),
    "apiAddress": api_address(),
    "apiServerFlags": re.findall(r"- --([\w-]+)", api_server),
    "certificates": certificates(),
    "snapshots": snapshots(),
    "disks": [disk(path) for path in dict.fromkeys(asked["disks"] + sorted(glob.glob(asked.get("diskGlob", ""))))],
    "hasRookState": bool(glob.glob("/var/lib/rook/*")),
}
print(json.dumps(facts))
