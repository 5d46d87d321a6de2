"""One `step` of a restore.

stage  turns `snapshot` into the data of the member `name` among `peers`, beside the data in use. etcd keeps running.
swap   puts that in the place of the data in use, which is kept until the next restore. etcd must be stopped.
"""

import os
import shutil

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_change import remove, run
from ansible.module_utils.node_state import first_match, node_lock, read

DATA = "/var/lib/etcd"
# Inside, since that folder may be a volume of its own and the swap must be two renames.
STAGED = DATA + "/.staged"
KEPT = "/var/lib/etcd-backups/before-restore"


def stage(module):
    name, peers, snapshot, revisions = (module.params[key] for key in ("name", "peers", "snapshot", "revisions"))
    if not shutil.which("etcdctl"):
        module.fail_json(msg="etcdctl is missing. Install Debian's etcd-client.")
    manifest = read("/etc/kubernetes/manifests/etcd.yaml")
    for flag, wanted in {"name": name, "data-dir": DATA, "initial-advertise-peer-urls": peers[name]}.items():
        found = first_match(r"- --%s=(\S+)" % flag, manifest)
        if found != wanted:
            module.fail_json(msg="etcd's manifest has --%s=%s, and a restore needs %s." % (flag, found, wanted))
    remove(STAGED)
    flags = {
        "name": name,
        "data-dir": STAGED,
        "initial-advertise-peer-urls": peers[name],
        "initial-cluster": ",".join("%s=%s" % peer for peer in sorted(peers.items())),
        # A new token, so that a member of the old etcd that comes back is a stranger.
        "initial-cluster-token": "restore-%d" % revisions,
        "bump-revision": revisions,
        "mark-compacted": "true",
    }
    run(module, "etcdctl", "snapshot", "restore", snapshot, *("--%s=%s" % flag for flag in flags.items()))
    remove(snapshot)


def swap(module):
    if not os.path.isdir(STAGED + "/member"):
        module.fail_json(msg="No snapshot is staged on this node.")
    replaced = STAGED + "/replaced"
    if os.path.isdir(DATA + "/member"):
        os.rename(DATA + "/member", replaced)
    os.rename(STAGED + "/member", DATA + "/member")
    if os.path.isdir(replaced):
        remove(KEPT)
        shutil.move(replaced, KEPT)
    remove(STAGED)


def main():
    steps = {"stage": stage, "swap": swap}
    module = AnsibleModule(
        {
            "step": {"choices": list(steps), "required": True},
            "snapshot": {},
            "name": {},
            "peers": {"type": "dict"},
            "revisions": {"type": "int"},
        }
    )
    os.umask(0o077)
    with node_lock():
        steps[module.params["step"]](module)
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
