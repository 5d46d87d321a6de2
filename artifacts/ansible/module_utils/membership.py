"""Being in a cluster and leaving it, as far as the node itself is concerned."""

import os
import pwd
import shutil

from ansible.module_utils.node_change import attempt, describe_failure, remove, write_file
from ansible.module_utils.node_state import UNFINISHED, read

CLUSTER_FILES = ("/etc/kubernetes", "/var/lib/etcd", "/var/log/kubernetes", "/var/log/pods", "/var/log/containers")


def share_credentials():
    """Lets the SSH user run kubectl on a control node. Their home is asked of the node, never guessed."""
    user = pwd.getpwnam(os.environ.get("SUDO_USER", "root"))
    config = os.path.join(user.pw_dir, ".kube", "config")
    write_file(config, read("/etc/kubernetes/admin.conf"), 0o600)
    for path in (config, os.path.dirname(config)):
        os.chown(path, user.pw_uid, user.pw_gid)


def wipe_membership(module, lock, leave_etcd=False):
    if shutil.which("kubeadm"):
        if not leave_etcd:
            # With it, kubeadm would spend minutes on an API that may be gone.
            remove("/etc/kubernetes/admin.conf")
        skipped = [] if leave_etcd else ["--skip-phases=remove-etcd-member"]
        result = attempt("kubeadm", "reset", "--force", *skipped, lock=lock)
        if result.returncode != 0:
            module.fail_json(msg=describe_failure(result))
    for path in CLUSTER_FILES:
        remove(path)
    remove(UNFINISHED)
