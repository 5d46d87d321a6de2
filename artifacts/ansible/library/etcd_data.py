"""One `step` of a restore.

stage  turns `snapshot` into the data of the member `name` among `peers`, at `revision`, beside the data in
       use. etcd keeps running.
swap   puts that in the place of the data in use, which is kept in a dated folder. etcd must be stopped.
"""

import contextlib
import glob
import json
import os
import shutil
import time

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_change import attempt, remove, run
from ansible.module_utils.node_state import first_match, node_lock, output, read

DATA = "/var/lib/etcd"
# Inside, since that folder may be a volume of its own and the swap must be two renames.
STAGED = DATA + "/.staged"
BACKUPS = "/var/lib/etcd-backups"
CTR = ("ctr", "--namespace", "k8s.io", "images")
IMAGE_MOUNT = "/run/nestor-etcd-image"
KEPT = "before-restore-"
# What etcd's manual advises. It applies if the snapshot is ahead of the operator's clock.
FALLBACK_BUMP = 10**9


def set_aside(folder):
    """One rename, to a name that no restore has used and none removes."""
    while True:
        name = KEPT + time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        if not any(os.path.exists(os.path.join(parent, name)) for parent in (DATA, BACKUPS)):
            return os.rename(folder, os.path.join(DATA, name))
        time.sleep(0.2)


def move_to_backups(module):
    """Perhaps to another volume, so a folder goes only once its copy is whole. Also ends an earlier run's move."""
    draft = BACKUPS + "/.moving"
    for folder in glob.glob(os.path.join(DATA, KEPT + "*")):
        kept = os.path.join(BACKUPS, os.path.basename(folder))
        try:
            if not os.path.exists(kept):
                remove(draft)
                shutil.copytree(folder, draft)
                run(module, "sync", "--file-system", draft)
                os.rename(draft, kept)
            remove(folder)
        except OSError as error:
            # The control plane is down, and a full disk must not keep it so.
            remove(draft)
            module.warn("The replaced data stays in %s: %s" % (folder, error))


@contextlib.contextmanager
def restoring_tool(module, image):
    """The member's own etcdutl or, before 3.6, its etcdctl. The host's may be too old to raise the revision."""
    os.makedirs(IMAGE_MOUNT, exist_ok=True)
    attempt(*CTR, "unmount", "--rm", IMAGE_MOUNT)
    try:
        run(module, *CTR, "mount", image, IMAGE_MOUNT)
        programs = IMAGE_MOUNT + "/usr/local/bin"
        tool = shutil.which("etcdutl", path=programs) or shutil.which("etcdctl", path=programs)
        if not tool:
            module.fail_json(msg="The image %s has neither etcdutl nor etcdctl in /usr/local/bin." % image)
        yield tool
    finally:
        attempt(*CTR, "unmount", "--rm", IMAGE_MOUNT)


def revision_of(module, tool, snapshot):
    status = output(tool, "snapshot", "status", snapshot, "--write-out=json")
    if not status:
        module.fail_json(msg="etcd cannot read %s. Use another snapshot." % snapshot)
    return json.loads(status)["revision"]


def stage(module):
    name, peers, snapshot, revision = (module.params[key] for key in ("name", "peers", "snapshot", "revision"))
    manifest = read("/etc/kubernetes/manifests/etcd.yaml")
    for flag, wanted in {"name": name, "data-dir": DATA, "initial-advertise-peer-urls": peers[name]}.items():
        found = first_match(r"- --%s=(\S+)" % flag, manifest)
        if found != wanted:
            module.fail_json(msg="etcd's manifest has --%s=%s, and a restore needs %s." % (flag, found, wanted))
    # Where an earlier release left the only copy, if it was stopped in its swap.
    if os.path.isdir(STAGED + "/replaced"):
        set_aside(STAGED + "/replaced")
    remove(STAGED)
    flags = {
        "name": name,
        "data-dir": STAGED,
        "initial-advertise-peer-urls": peers[name],
        "initial-cluster": ",".join("%s=%s" % peer for peer in sorted(peers.items())),
        # A new token, so that a member of the old etcd that comes back is foreign.
        "initial-cluster-token": "restore-%d" % revision,
        "mark-compacted": "true",
    }
    with restoring_tool(module, first_match(r"^ +image: (\S+)", manifest)) as tool:
        gap = revision - revision_of(module, tool, snapshot)
        flags["bump-revision"] = gap if gap > 0 else FALLBACK_BUMP
        run(module, tool, "snapshot", "restore", snapshot, *("--%s=%s" % flag for flag in flags.items()))
    remove(snapshot)


def swap(module):
    if not os.path.isdir(STAGED + "/member"):
        module.fail_json(msg="No snapshot is staged on this node.")
    if os.path.isdir(DATA + "/member"):
        set_aside(DATA + "/member")
    os.rename(STAGED + "/member", DATA + "/member")
    remove(STAGED)
    move_to_backups(module)


def main():
    steps = {"stage": stage, "swap": swap}
    module = AnsibleModule(
        {
            "step": {"choices": list(steps), "required": True},
            "snapshot": {},
            "name": {},
            "peers": {"type": "dict"},
            "revision": {"type": "int"},
        }
    )
    os.umask(0o077)
    with node_lock():
        steps[module.params["step"]](module)
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
