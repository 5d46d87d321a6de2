"""Runs `kubeadm init` or `kubeadm join`, all or nothing. A node that is a member is left alone.

The node is marked unfinished first. A failure wipes it at once, and what a kill leaves is wiped by the next run.
"""

import base64
import glob
import json
import os

from ansible.module_utils.membership import share_credentials, wipe_membership
from ansible.module_utils.node_change import attempt, describe_failure, flag, remove, write_file
from ansible.module_utils.node_state import ORIGIN, UNFINISHED, has_cgroup_v1, holds_control_plane, is_member, read

ARGUMENTS = {
    "action": {"choices": ["init", "join"], "required": True},
    "origin": {"required": True},
    "container": flag(False),
    "config": {"default": "", "no_log": True},
    "discovery": {"default": "", "no_log": True},
    # Named only so that Ansible masks it in kubeadm's output.
    "token": {"default": "", "no_log": True},
    "files": {"type": "dict", "default": {}, "no_log": True},
}
# In memory, since a join's files hold its token.
SCRATCH = "/run/nestor-kubeadm"
ENCRYPTION = "/etc/kubernetes/enc/encryption.yaml"


def new_encryption_config():
    key = {"name": "key1", "secret": base64.b64encode(os.urandom(32)).decode()}
    resources = [{"resources": ["secrets"], "providers": [{"secretbox": {"keys": [key]}}, {"identity": {}}]}]
    config = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources}
    return json.dumps(config, indent=2) + "\n"


def make_room_for_etcd():
    """kubeadm wants the folder empty, and a fresh volume is not."""
    if os.path.isdir("/var/lib/etcd") and os.listdir("/var/lib/etcd") == ["lost+found"]:
        remove("/var/lib/etcd/lost+found")


def last_words_of_pods():
    """When the control plane does not start, the cause is in its own logs, which the reset removes."""
    folders = sorted(glob.glob("/var/log/pods/kube-system_*/*"))
    logs = [(os.path.basename(folder), sorted(glob.glob(folder + "/*.log"))[-1:]) for folder in folders]
    return "".join(
        "\n%s: %s" % (name, line[:300]) for name, paths in logs for path in paths for line in read(path).splitlines()[-2:]
    )


def enter(module, lock):
    action, params = module.params["action"], module.params
    if os.path.exists(UNFINISHED):
        wipe_membership(module, lock)
    write_file(UNFINISHED, action + "\n")
    write_file(ORIGIN, params["origin"] + "\n")
    os.makedirs("/etc/kubernetes/manifests", exist_ok=True)
    make_room_for_etcd()
    files = {**params["files"], **({ENCRYPTION: new_encryption_config()} if action == "init" else {})}
    for path, content in files.items():
        write_file(path, content, 0o644 if path.endswith(".crt") else 0o600)
    write_file(SCRATCH + "/config.yaml", params["config"], 0o600)
    write_file(SCRATCH + "/discovery.yaml", params["discovery"], 0o600)
    quiet = ["--skip-token-print"] if action == "init" else []
    # From 1.35 that check fails on cgroup v1, and a container has its host's cgroups.
    lenient = ["--ignore-preflight-errors=SystemVerification"] if params["container"] and has_cgroup_v1() else []
    result = attempt("kubeadm", action, "--config", SCRATCH + "/config.yaml", *quiet, *lenient, lock=lock)
    remove(SCRATCH)
    if result.returncode != 0:
        cause = describe_failure(result, journal="kubelet") + last_words_of_pods()
        # Wiping an etcd member that still has a vote could cost the cluster its quorum.
        wipe_membership(module, lock, leave_etcd=action == "join" and holds_control_plane())
        module.fail_json(msg=cause + "\nThe node was reset, so the next run starts afresh.")
    if holds_control_plane():
        share_credentials()
    remove(UNFINISHED)


def take(module, lock):
    if is_member():
        return {"changed": False}
    if not module.params["config"]:
        module.fail_json(msg="Only `nestor up` puts a node in a cluster.")
    if holds_control_plane() and not os.path.exists(UNFINISHED):
        module.fail_json(msg="Refused: this node holds a control plane's data.")
    if not module.check_mode:
        enter(module, lock)
    return {"changed": True}
