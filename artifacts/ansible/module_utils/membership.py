"""Takes a node out of a cluster, as far as the node itself is concerned."""

import shutil

from ansible.module_utils.node_change import attempt, describe_failure, remove
from ansible.module_utils.node_state import UNFINISHED

CLUSTER_FILES = ("/etc/kubernetes", "/var/lib/etcd", "/var/log/kubernetes", "/var/log/pods", "/var/log/containers")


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
