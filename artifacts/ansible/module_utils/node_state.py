"""What a node really is, read-only. Modules and the audit import it, and nestor runs it over SSH for the same facts."""

import contextlib
import fcntl
import glob
import hashlib
import json
import os
import re
import shutil
import subprocess

LOCK = "/run/lock/nestor.lock"
SUPPLY_STAMP = "/etc/nestor/supply"
# Present from the start of an init, join or reset until its end.
UNFINISHED = "/etc/nestor/unfinished"
# Holds the marker of the stack that put this node in a cluster.
ORIGIN = "/etc/kubernetes/nestor-origin"
# One file for each service whose new configuration is written but not yet in force.
UNAPPLIED = "/run/nestor-unapplied"
# One file for each hardening tag that is applied.
HARDENING_LEDGER = "/etc/nestor/hardening"
# What a change of a setting has replaced, until the change is seen to work.
PUT_BACK = "/etc/kubernetes/nestor-put-back.json"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
TIME_SOURCES = ("/etc/chrony/sources.d/nestor.sources", "/etc/systemd/timesyncd.conf.d/90-nestor.conf")
PREPARED_SERVICES = ("containerd", "kubelet", "keepalived")
SERVICES = (*PREPARED_SERVICES, "nestor-bridge", "nestor-routes", "etcd-snapshot.timer")
SYSCTL_FILE = "/etc/sysctl.d/99-kubernetes.conf"
ROUTE_PROTOCOL = "177"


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
def node_lock():
    """One change at a time. Work that outlived its SSH session still holds this, so the next run waits for it."""
    descriptor = os.open(LOCK, os.O_CREAT | os.O_RDONLY, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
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


def mtus_by_address():
    links = json.loads(output("ip", "-4", "-json", "address") or "[]")
    return {address["local"]: link["mtu"] for link in links for address in link.get("addr_info", [])}


def site_registries():
    return [path for path in glob.glob("/etc/containerd/certs.d/*/hosts.toml") if read(path).startswith("# nestor: site")]


def unpackaged_kubelet():
    """The links into a folder of programs, and the service, that a node has in place of the packages."""
    links = [path for path in glob.glob("/usr/local/bin/kube*") if os.path.realpath(path).startswith("/opt/nestor/")]
    return ["/etc/systemd/system/kubelet.service", *sorted(links)] if links else []


def tuned():
    def texts(pattern):
        return {path: read(path, "replace") for path in glob.glob(pattern)}

    def by_name(pattern):
        return {os.path.splitext(os.path.basename(path))[0]: text for path, text in texts(pattern).items()}

    def digest(path):
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()

    return {
        "ledger": by_name("/etc/kubernetes/nestor-settings/*"),
        "manifests": by_name("/etc/kubernetes/manifests/kube-*.yaml"),
        "files": {path: digest(path) for path in glob.glob("/etc/kubernetes/files/*/*") if os.path.isfile(path)},
        "certificate": read("/etc/kubernetes/pki/apiserver.crt"),
        "kubelet": read(KUBELET_CONFIG, "replace"),
        "timeServers": re.split(r"[\s=]+", "".join(read(path, "replace") for path in TIME_SOURCES)),
        "chrony": os.path.exists("/usr/sbin/chronyd"),
        "halfApplied": os.path.exists(PUT_BACK),
    }


def node_state():
    network = read("/etc/cni/net.d/10-nestor-bridge.conflist")
    balancer = read("/etc/keepalived/keepalived.conf")
    kind = virtualization()
    return {
        "member": is_member(),
        "control": holds_control_plane(),
        "unfinished": read(UNFINISHED).strip(),
        "origin": read(ORIGIN).strip(),
        "authority": read("/etc/kubernetes/pki/ca.crt"),
        "container": kind == "container",
        "virtual": kind != "",
        "mtus": mtus_by_address(),
        "wireguard": os.path.isdir("/sys/module/wireguard"),
        "kubeletVersion": first_match(r"v(\d+\.\d+\.\d+)", output("kubelet", "--version")),
        "running": running_services(),
        "unapplied": any(os.path.exists(os.path.join(UNAPPLIED, name)) for name in PREPARED_SERVICES),
        "apiAddress": api_address(),
        "balancer": first_match(r"^# nestor: (.*)$", balancer),
        "podSubnet": first_match(r'"subnet": "(.*?)"', network),
        "podMtu": int(first_match(r'"mtu": (\d+)', network) or 0),
        "routes": bridge_routes(),
        "snapshots": len(glob.glob("/var/lib/etcd-backups/etcd-*.db")),
        "snapshotTime": first_match(r"^OnCalendar=(.*)$", read("/etc/systemd/system/etcd-snapshot.timer")),
        "hardening": [os.path.basename(path)[:-5] for path in sorted(glob.glob(HARDENING_LEDGER + "/*.json"))],
        "supply": read(SUPPLY_STAMP).strip(),
        "siteRegistries": site_registries(),
        "unpackaged": unpackaged_kubelet(),
        "tuned": tuned(),
    }


if __name__ == "__main__":
    with node_lock():
        print(json.dumps(node_state()))
