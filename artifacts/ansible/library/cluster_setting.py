"""Brings one of the site's settings into force on this node, or leaves the node as it was.

program   kube-apiserver, kube-controller-manager, kube-scheduler, kubelet, or certificate for the API server's.
          Without one, only what a run that was cut short has left is put back.
config    kubeadm's configuration.
files     JSON: contents by path. Whatever else matches `owned` is removed.
flags     JSON: the program's extra flags, which it is asked about before anything is changed.
hand_over gives the VIP to another node meanwhile.
lastApplied    gets `hash`, once the program runs with the setting.
"""

import glob
import json
import os
import re
import shutil
import ssl
import time

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_change import attempt, describe_failure, remove, write_file
from ansible.module_utils.node_state import KUBELET_CONFIG, PUT_BACK, node_lock, output, read
from ansible.module_utils.static_pods import CTR, containers, end, pod_of, running

SCRATCH = "/run/nestor-setting"
PKI = "/etc/kubernetes/pki"
PATCHES = "/etc/kubernetes/patches"
HEALTH = {
    "kube-apiserver": "https://%s:6443/readyz",
    "kube-controller-manager": "https://%s:10257/healthz",
    "kube-scheduler": "https://%s:10259/healthz",
}
START_SECONDS = 150
STEADY_SECONDS = 4
# The API server looks at its certificate at least once a minute.
RELOAD_SECONDS = 75


class Unfit(Exception):
    """The program does not run with the setting."""


def kubeadm(*args):
    result = attempt("kubeadm", *args)
    if result.returncode != 0:
        raise Unfit(describe_failure(result))


def answers(url):
    return attempt("curl", "--silent", "--fail", "--insecure", "--noproxy", "*", "--max-time", "3", url).returncode == 0


def await_steady(is_well, has_failed, seconds=START_SECONDS):
    deadline = time.monotonic() + seconds
    since = None
    while time.monotonic() < deadline and not has_failed():
        since = (since or time.monotonic()) if is_well() else None
        if since and time.monotonic() - since >= STEADY_SECONDS:
            return True
        time.sleep(0.5)
    return False


class StaticPod:
    def __init__(self, module, program, address):
        self.module, self.program, self.address = module, program, address
        self.paths = ["/etc/kubernetes/manifests/%s.yaml" % program]

    def check(self, flags):
        """With --help, the program reads its flags and starts nothing. So a slip of the pen costs no restart."""
        for container in running(self.module, [self.program])[:1]:
            call = ("tasks", "exec", "--exec-id", "nestor-%d" % os.getpid(), container, self.program, *flags, "--help")
            complaint = re.search(r"(?m)^Error: (unknown flag|invalid argument|bad flag).*", attempt(*CTR, *call).stdout)
            if complaint:
                raise Unfit(complaint.group(0))

    def generate(self):
        kubeadm("init", "phase", "control-plane", self.program[len("kube-") :], "--config", SCRATCH + "/config.yaml")

    def serves(self):
        if not answers(HEALTH[self.program] % self.address):
            return False
        # A flag may leave the API server ready, and lock its administrator out.
        as_admin = ("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--server=https://%s:6443" % self.address)
        listing = ("--request-timeout=3s", "get", "--raw=/api/v1/nodes?limit=1")
        return self.program != "kube-apiserver" or attempt(*as_admin, *listing).returncode == 0

    def restart(self, change):
        names = [self.program]
        earlier, manifest = containers(self.module, names), read(self.paths[0])
        pods = {pod_of(container) for container in running(self.module, names)}
        change()
        former_pods = pods if read(self.paths[0]) != manifest else set()
        end(self.module, names, only=earlier)
        started = {}

        def fresh():
            for container in set(containers(self.module, names)) - {*earlier, *started}:
                started[container] = pod_of(container)
            return {container for container, pod in started.items() if pod not in former_pods}

        def is_well():
            return fresh() & set(running(self.module, names)) and self.serves()

        if not await_steady(is_well, has_failed=lambda: len(fresh()) > 2):
            logs = sorted(glob.glob("/var/log/pods/kube-system_*/%s/*.log" % self.program), key=os.path.getmtime)
            lines = [line for path in logs[-2:] for line in read(path, "replace").splitlines()][-4:]
            raise Unfit("\n".join(line.split(" ", 3)[-1][:300] for line in lines) or "It wrote no log.")


class Kubelet:
    paths = (KUBELET_CONFIG,)

    def generate(self):
        kubeadm("upgrade", "node", "phase", "kubelet-config", "--patches", PATCHES)

    def restart(self, change):
        change()
        since = "@%d" % time.time()
        attempt("systemctl", "restart", "kubelet")

        def has_exited():
            return output("systemctl", "is-active", "kubelet").strip() != "active"

        if not await_steady(lambda: answers("http://127.0.0.1:10248/healthz"), has_exited, 60):
            lines = output("journalctl", "--unit=kubelet", "--since", since, "--output=cat", "--quiet").splitlines()
            errors = [line[:400] for line in lines if re.match(r"[EF]\d{4} |panic: ", line)]
            raise Unfit("\n".join(errors[-2:] or lines[-4:]))


class Certificate:
    paths = (PKI + "/apiserver.key", PKI + "/apiserver.crt")

    def __init__(self, address):
        self.address = address

    def generate(self):
        os.makedirs(SCRATCH + "/pki")
        for name in ("ca.crt", "ca.key"):
            shutil.copy(os.path.join(PKI, name), SCRATCH + "/pki")
        kubeadm("init", "phase", "certs", "apiserver", "--config", SCRATCH + "/config.yaml")
        for path in self.paths:
            write_file(path, read(SCRATCH + "/pki/" + os.path.basename(path)), 0o644 if path.endswith(".crt") else 0o600)

    def is_served(self):
        try:
            return ssl.get_server_certificate((self.address, 6443), timeout=3).split() == read(self.paths[1]).split()
        except OSError:
            return False

    def restart(self, change):
        """The API server reads the new one by itself."""
        change()
        if not await_steady(self.is_served, lambda: False, RELOAD_SECONDS):
            raise Unfit("The API server does not present the new certificate.")


def subject_of(module, program, address):
    if program == "kubelet":
        return Kubelet()
    return Certificate(address) if program == "certificate" else StaticPod(module, program, address)


def put(files):
    """Each is [content, mode], or None for one that must not be there."""
    for path, file in files.items():
        if file:
            write_file(path, *file)
        else:
            remove(path)


def put_back(module, may_have_rebooted=False):
    kept = json.loads(read(PUT_BACK))

    def restore():
        put(kept["files"])
        if may_have_rebooted and kept["program"] in HEALTH:
            # A kubelet that has never reached the API deletes no static pod, and so starts no successor.
            attempt("systemctl", "restart", "kubelet")

    try:
        subject_of(module, kept["program"], kept["address"]).restart(restore)
    finally:
        remove(PUT_BACK)


def change(module):
    params = module.params
    program = params["program"]
    subject = subject_of(module, program, params["address"])
    files = dict.fromkeys(glob.glob(params["owned"]))
    files.update({path: [content, 0o600] for path, content in json.loads(params["files"]).items()})
    if program in HEALTH:
        try:
            subject.check(json.loads(params["flags"]))
        except Unfit as cause:
            module.fail_json(msg="%s refuses its flags, so they were not applied. Fix the topology.\n%s" % (program, cause))
    before = {
        path: [read(path), os.stat(path).st_mode & 0o777] if os.path.exists(path) else None
        for path in (*files, *subject.paths)
    }
    write_file(PUT_BACK, json.dumps({"program": program, "address": params["address"], "files": before}), 0o600)
    write_file(SCRATCH + "/config.yaml", params["config"], 0o600)
    if params["hand_over"]:
        attempt("systemctl", "stop", "keepalived")
        time.sleep(2)
    try:
        subject.restart(lambda: (put(files), subject.generate()))
    except Unfit as cause:
        put_back(module)
        outcome = "The new settings of %s do not work, so the former ones were put back. Fix the topology.\n%s"
        module.fail_json(msg=outcome % (program, cause))
    finally:
        if params["hand_over"]:
            attempt("systemctl", "start", "keepalived")
    write_file(params["lastApplied"], params["hash"])
    remove(PUT_BACK)


def main():
    text = {"default": ""}
    module = AnsibleModule(
        {
            **dict.fromkeys(("program", "address", "config", "owned", "lastApplied", "hash"), text),
            "files": {"default": "{}", "no_log": True},
            "flags": {"default": "[]"},
            "hand_over": {"type": "bool", "default": False},
        }
    )
    with node_lock():
        was_cut_short = os.path.exists(PUT_BACK)
        remove(SCRATCH)
        try:
            if was_cut_short:
                put_back(module, may_have_rebooted=True)
            if module.params["program"]:
                change(module)
        except Unfit as cause:
            module.fail_json(msg="The former settings were put back, and do not work either:\n%s" % cause)
        finally:
            remove(SCRATCH)
    module.exit_json(changed=was_cut_short or bool(module.params["program"]))


if __name__ == "__main__":
    main()
