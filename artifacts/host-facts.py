"""Prints what the audits judge of one host, as JSON. Runs as root on the node, changes nothing and prints no key."""

import glob
import json
import os
import re
import subprocess
import sys
import time

UNITS = ["unattended-upgrades", "postfix", "auditd", "fail2ban", "ufw", "smartmontools"]
DAY = 86400
asked = json.loads(sys.argv[1])


def read(path):
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def output(*command):
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=4, check=False).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""


def match(pattern, text):
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else ""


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


def virtualization():
    kinds = (kind for kind in ("container", "vm") if output("systemd-detect-virt", "--" + kind) not in ("", "none"))
    return next(kinds, "")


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
        if data := match(r"client-certificate-data: *(\S+)", read(path)):
            found[os.path.basename(path)] = {"base64": data}
    # This file also holds the key.
    if kubelet := read("/var/lib/kubelet/pki/kubelet-client-current.pem"):
        pem = match(r"(-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----)", kubelet)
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
    return int(match(r"Currently banned:\s*(\d+)", output("fail2ban-client", "status", jail)) or 0)


release = read("/etc/os-release")
api_server = read("/etc/kubernetes/manifests/kube-apiserver.yaml")
jails = match(r"Jail list:\s*(.*)", if_active("fail2ban", "fail2ban-client", "status")).replace(",", " ").split()
upgrades = if_active("unattended-upgrades", "apt-config", "dump", "Unattended-Upgrade")
smart = if_active("smartmontools", "smartctl", "--health", asked["metadataDisk"]) if asked.get("metadataDisk") else ""
facts = {
    "system": match(r'^ID="?(\w+)', release) + " " + match(r'^VERSION_ID="?([\w.]+)', release),
    "virtualization": virtualization(),
    "kernel": os.uname().release,
    "uptimeSeconds": int(float(read("/proc/uptime").split()[0])),
    "lastChange": (read("/var/log/cluster-bootstrap.log").splitlines() or [""])[-1],
    "user": os.environ.get("SUDO_USER", "root"),
    "installDay": day_of("/etc/machine-id"),
    "accountsWithPassword": accounts(),
    "sshd": dict(line.partition(" ")[::2] for line in output("/usr/sbin/sshd", "-T").splitlines()),
    "services": units,
    "upgradeRebootTime": match(r'Automatic-Reboot-Time "(.*)"', upgrades),
    "lastUpgradeDay": day_of("/var/lib/apt/periodic/unattended-upgrades-stamp"),
    "relayHost": match(r"^relayhost *= *(\S+)", read("/etc/postfix/main.cf")),
    "rootAlias": match(r"^root:? +(.+)", read("/etc/postfix/root_alias") + read("/etc/aliases")),
    "auditRules": len(re.findall(r"^-", if_active("auditd", "auditctl", "-l"), re.MULTILINE)),
    "bans": {jail: bans(jail) for jail in jails},
    "firewall": if_active("ufw", "ufw", "status"),
    "diskHealth": match(r"(?:test result|Health Status): *(\S+)", smart),
    "systemdCgroup": match(r"^\s*SystemdCgroup *= *(\w+)", read("/etc/containerd/config.toml")) == "true",
    "kubeadm": output("kubeadm", "version", "--output", "short"),
    "apiAddress": match(r"^([\d.]+)\s.*\bcluster-api\b", read("/etc/hosts")),
    "apiServerFlags": re.findall(r"- --([\w-]+)", api_server),
    "certificates": certificates(),
    "snapshots": snapshots(),
    "disks": [disk(path) for path in dict.fromkeys(asked["disks"] + sorted(glob.glob(asked.get("diskGlob", ""))))],
    "hasRookState": bool(glob.glob("/var/lib/rook/*")),
}
print(json.dumps(facts))
