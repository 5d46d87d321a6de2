"""Takes a node out of its cluster and, if `bare`, removes all that bootstrap installed. Data disks and hardening stay."""

import glob
import os
import re
import shutil
import subprocess

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.membership import wipe_membership
from ansible.module_utils.node_change import attempt, remove, rewrite, run, write_file
from ansible.module_utils.node_state import ROUTE_PROTOCOL, SYSCTL_FILE, UNAPPLIED, UNFINISHED, node_lock, output, read

MEMBER_UNITS = ("keepalived", "nestor-routes", "nestor-bridge", "etcd-snapshot.timer")
MEMBER_UNITS += ("nestor-backup.timer", "nestor-backup-copy.timer")
MEMBER_UNITS += ("nestor-certificates.timer", "nestor-watch.timer")
MEMBER_FILES = """
    /etc/cni/net.d/* /var/lib/cni /run/cilium /var/lib/kubelet/* /etc/nestor/cni
    /sys/fs/bpf/cilium /sys/fs/bpf/tc/globals/cilium_* /etc/sysctl.d/99-zzz-override_cilium.conf
    /etc/keepalived/keepalived.conf /etc/systemd/system/nestor-bridge.service /usr/local/sbin/nestor-cni
    /etc/systemd/system/nestor-routes.service /etc/systemd/networkd.conf.d/90-nestor.conf
    /etc/systemd/system/etcd-snapshot.* /usr/local/sbin/etcd-snapshot /var/lib/etcd-backups
    /etc/systemd/system/nestor-backup* /usr/local/sbin/nestor-backup* /etc/nestor/backup /var/cache/nestor-backup
    /etc/systemd/system/nestor-certificates.* /usr/local/sbin/nestor-certificates /usr/local/lib/nestor-certificates
    /etc/systemd/system/nestor-watch.* /usr/local/sbin/nestor-watch* /usr/local/lib/nestor-watch /etc/nestor-watch
    /var/lib/nestor-watch
""".split()
INSTALLED_FILES = """
    /etc/containerd/* /var/lib/containerd/* /etc/cni /opt/cni /usr/local/bin/cilium /etc/systemd/system/kubelet.service
    /etc/modules-load.d/kubernetes.conf /etc/sysctl.d/99-nestor-builds.conf
    /etc/apt/sources.list.d/nestor-*.sources /etc/apt/keyrings/nestor-*.asc /etc/apt/apt.conf.d/90nestor-proxy
    /var/lib/nestor /etc/nestor/supply /etc/systemd/system/containerd.service.d/nestor-proxy.conf
    /etc/chrony/sources.d/nestor.sources /etc/systemd/timesyncd.conf.d/90-nestor.conf
    /etc/nestor/hosts /usr/local/sbin/nestor-hosts /etc/systemd/system/nestor-hosts.*
""".split()
PACKAGES = ("kubelet", "kubeadm", "kubectl", "cri-tools", "kubernetes-cni", "containerd.io", "keepalived")
SITE_AUTHORITY = "/usr/local/share/ca-certificates/nestor-site.crt"
LINKS = ("cni0", "cilium_host", "cilium_vxlan", "cilium_wg0")
OUR_RULES = re.compile(r"KUBE-|CNI-|CILIUM|nestor-bridge")


def existing(patterns):
    return [path for pattern in patterns for path in glob.glob(pattern)]


def unmount_under(folder):
    """Removing a folder with a volume mounted in it would empty the volume."""
    targets = [line.split()[1] for line in read("/proc/mounts").splitlines()]
    return [attempt("umount", target) for target in sorted(targets, reverse=True) if target.startswith(folder + "/")]


def clear_network():
    attempt("ip", "route", "flush", "proto", ROUTE_PROTOCOL)
    for link in LINKS:
        attempt("ip", "link", "delete", link)
    for tool in ("iptables", "ip6tables"):
        rules = output(tool + "-save")
        if OUR_RULES.search(rules):
            kept = "".join(line for line in rules.splitlines(keepends=True) if not OUR_RULES.search(line))
            subprocess.run([tool + "-restore"], input=kept, text=True, check=True)


def leave(module, lock):
    write_file(UNFINISHED, "reset\n")
    for unit in MEMBER_UNITS:
        attempt("systemctl", "disable", "--now", unit)
    # kubeadm stops the pods through it.
    attempt("systemctl", "start", "containerd")
    wipe_membership(module, lock)
    for result in unmount_under("/var/lib/kubelet") + unmount_under("/run/cilium"):
        if result.returncode != 0:
            module.fail_json(msg="A volume is still mounted: " + result.stdout)
    clear_network()
    for path in existing(MEMBER_FILES):
        remove(path)


def installed_packages():
    listing = output("dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *PACKAGES)
    return [line.split()[0] for line in listing.splitlines() if not line.endswith("not-installed")]


def uninstall(module):
    for unit in ("kubelet", "nestor-hosts.path", "nestor-hosts.service"):
        attempt("systemctl", "disable", "--now", unit)
    attempt("systemctl", "stop", "containerd")
    packages = installed_packages()
    if packages:
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        run(module, "apt-get", "purge", "--yes", "--allow-change-held-packages", *packages)
    for name in re.findall(r"(?m)^net\.[\w.-]+", read(SYSCTL_FILE)):
        attempt("sysctl", "--write", name + "=0")
    for path in existing([*INSTALLED_FILES, SYSCTL_FILE]) + [UNAPPLIED]:
        remove(path)
    if os.path.exists(SITE_AUTHORITY):
        remove(SITE_AUTHORITY)
        attempt("update-ca-certificates", "--fresh")
    rewrite("/etc/hosts", re.sub(r"(?m)^\S+\s+cluster-api\s*\n", "", read("/etc/hosts")))
    if not module.params["container"]:
        attempt("modprobe", "--remove", "br_netfilter", "overlay")


def main():
    flag = {"type": "bool", "required": True}
    module = AnsibleModule({"bare": flag, "container": flag}, supports_check_mode=True)
    with node_lock() as lock:
        in_cluster = existing([UNFINISHED, "/etc/kubernetes/*.conf", "/var/lib/etcd/member", *MEMBER_FILES])
        installed = module.params["bare"] and (shutil.which("kubeadm") or "cluster-api" in read("/etc/hosts"))
        changed = bool(in_cluster or installed)
        if changed and not module.check_mode:
            leave(module, lock)
            if module.params["bare"]:
                uninstall(module)
            run(module, "systemctl", "daemon-reload")
    module.exit_json(changed=changed)


if __name__ == "__main__":
    main()
