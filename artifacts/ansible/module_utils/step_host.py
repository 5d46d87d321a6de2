"""What Kubernetes needs of the host: kernel features, sysctls, no swap, and the API's name in /etc/hosts."""

import os
import re

from ansible.module_utils.hosts_file import hosts_changes
from ansible.module_utils.node_change import apply_all, flag, rewrite, run, write_file
from ansible.module_utils.node_state import SYSCTL_FILE, read

ARGUMENTS = {"api_address": {"required": True}, "container": flag(False), "ipv6": flag(False)}
MODULES_FILE = "/etc/modules-load.d/kubernetes.conf"
NETWORK_SYSCTLS = {
    "net.ipv4.ip_forward": "1",
    "net.bridge.bridge-nf-call-iptables": "1",
    "net.bridge.bridge-nf-call-ip6tables": "1",
}
# At Debian's 128 inotify instances, a busy node freezes.
GLOBAL_SYSCTLS = {"fs.inotify.max_user_instances": "8192", "fs.inotify.max_user_watches": "1048576"}


def missing_modules():
    """modprobe fails for a feature that is built in, so look for the feature."""
    present = {"overlay": "overlay" in read("/proc/filesystems"), "br_netfilter": os.path.isdir("/proc/sys/net/bridge")}
    return [name for name, found in present.items() if not found]


def hosts_with_api(address):
    lines = []
    for line in read("/etc/hosts").splitlines():
        words = line.split("#")[0].split()
        if "cluster-api" not in words:
            lines.append(line)
        elif words == [address, "cluster-api"]:
            lines.append(line)
        elif len(words) > 2:
            lines.append(" ".join(word for word in words if word != "cluster-api"))
    if not any(line.split()[:2] == [address, "cluster-api"] for line in lines):
        lines.append("%s cluster-api" % address)
    return "\n".join(lines) + "\n"


def changes(module):
    """Yields (what, how) for each thing that differs. It is lazy: a sysctl exists only once its module is loaded."""
    # A container shares its kernel, and its swap, with a host that is not ours to change.
    owns_kernel = not module.params["container"]
    sysctls = {**NETWORK_SYSCTLS, **(GLOBAL_SYSCTLS if owns_kernel else {})}
    if module.params["ipv6"]:
        sysctls["net.ipv6.conf.all.forwarding"] = "1"
    files = {SYSCTL_FILE: "".join("%s = %s\n" % setting for setting in sysctls.items())}
    in_place = {}
    yield from hosts_changes(hosts_with_api(module.params["api_address"]))
    if owns_kernel:
        files[MODULES_FILE] = "overlay\nbr_netfilter\n"
        in_place["/etc/fstab"] = re.sub(r"(?m)^([ \t]*[^#\s]\S*[ \t]+\S+[ \t]+swap\b)", r"# \1", read("/etc/fstab"))
        for name in missing_modules():
            yield name, lambda: run(module, "modprobe", name)
        if len(read("/proc/swaps").splitlines()) > 1:
            yield "swap", lambda: run(module, "swapoff", "--all")
            # systemd finds swap partitions by their type, with no line in fstab.
            yield "swap.target", lambda: run(module, "systemctl", "mask", "swap.target")
    for writer, contents in ((write_file, files), (rewrite, in_place)):
        for path, content in contents.items():
            if read(path) != content:
                yield path, lambda: writer(path, content)
    for name, value in sysctls.items():
        if read("/proc/sys/" + name.replace(".", "/")).strip() != value:
            yield name, lambda: run(module, "sysctl", "--write", "%s=%s" % (name, value))


def take(module, _lock):
    return apply_all(module, changes(module))
