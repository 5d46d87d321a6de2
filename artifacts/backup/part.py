"""What a node does for a backup or a restore, as root. Its last argument is a JSON request, whose `do` names a job.

nestor sends it along with each call, after the modules that it imports. With --restricted, the request is a timer's or
another node's, which can't write a volume, send a script or read outside a volume.
"""

from __future__ import annotations

import contextlib
import glob
import hashlib
import json
import os
import re
import sys
import tarfile
import tempfile
import time

import buckets
import cluster
import postgres
import volumes
from cluster import output

SHARED_KEYS = r"(ca|front-proxy-ca|sa|etcd/ca)\.(crt|key|pub)"
SNAPSHOT_SCRIPT = "/usr/local/sbin/nestor-backup-snapshot"
HOST_PATHS = (r"/opt/local-path-provisioner/.+", r"/.+/pvc-[0-9a-f-]{36}_[^/]+")
COPIES = "/var/lib/nestor/copies"
NEWEST_COPIES = 3
DAYS_OF_COPIES = 7


def control_plane(request: dict) -> None:
    """Prints a tar of a fresh snapshot of etcd, the CAs and the encryption key."""
    script = request.get("snapshotScript")
    snapshot = output("python3", "-" if script else SNAPSHOT_SCRIPT, "backup", text=script or "").strip()
    with open("/etc/kubernetes/manifests/kube-apiserver.yaml", encoding="utf-8") as manifest:
        encryption = re.findall(r"--encryption-provider-config=(\S+)", manifest.read())
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", dereference=True) as archive:
        archive.add(snapshot, "etcd.db")
        for path in encryption[-1:]:
            archive.add(path, "encryption.yaml")

        def only_shared(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
            return entry if entry.isdir() or re.fullmatch("pki/" + SHARED_KEYS, entry.name) else None

        archive.add("/etc/kubernetes/pki", "pki", filter=only_shared)


def thin_out_copies(source: str) -> None:
    """By this node's own clock. A day's first copy stays, so a sender can't push out the earlier days with many more."""
    paths = sorted(glob.glob(os.path.join(COPIES, "etcd-????????-??????-%s.enc" % source)))
    first_of_day = {os.path.basename(path).split("-")[1]: path for path in reversed(paths)}
    kept = paths[-NEWEST_COPIES:] + sorted(first_of_day.values())[-DAYS_OF_COPIES:]
    for path in set(paths) - set(kept):
        os.remove(path)


def keep_copy(request: dict) -> None:
    """Stores the encrypted copy of etcd, `from` a control node, that is on standard input and has that `sha256`."""
    source = request["from"]
    if not re.fullmatch(r"[a-z0-9.-]{1,63}", source):
        sys.exit("That is not the name of a node.")
    os.makedirs(COPIES, mode=0o700, exist_ok=True)
    digest = hashlib.sha256()
    with tempfile.NamedTemporaryFile(dir=COPIES, prefix=".draft-") as draft:
        for block in iter(lambda: sys.stdin.buffer.read(1 << 20), b""):
            digest.update(block)
            draft.write(block)
        if digest.hexdigest() != request["sha256"]:
            sys.exit("The copy was damaged on its way here.")
        draft.flush()
        os.fsync(draft.fileno())
        # A link replaces nothing, so of two copies in one second the first stays.
        with contextlib.suppress(FileExistsError):
            name = "etcd-%s-%s.enc" % (time.strftime("%Y%m%d-%H%M%S", time.gmtime()), source)
            os.link(draft.name, os.path.join(COPIES, name))
    thin_out_copies(source)


OF_A_BACKUP = {
    "nothing": id,
    "control-plane": control_plane,
    "keep-copy": keep_copy,
    "survey": cluster.survey,
    "mount": cluster.mount,
    "unmount": cluster.unmount,
    "copy-volume": volumes.copy,
    "copy-database": postgres.copy,
    "ceph-stores": buckets.ceph_stores,
    "open-store": buckets.open_store,
    "list-buckets": buckets.list_all,
    "copy-bucket": buckets.copy,
}
OF_A_RESTORE = {"put-volume": volumes.put, "put-tar": volumes.put_tar, "open-bucket": buckets.open_bucket, "put-bucket": buckets.put}


def refuse_unless_allowed(request: dict) -> None:
    if request["do"] not in OF_A_BACKUP or request.get("snapshotScript"):
        sys.exit("Refused: only `nestor`, on the operator's machine, may ask for that.")
    for place in (request, request.get("wal", {})):
        if place.get("direct") and not any(re.fullmatch(known, os.path.realpath(place["path"])) for known in HOST_PATHS):
            sys.exit("Refused: %s is not the folder of a provisioned volume. `nestor backup create` may read it." % place["path"])
        if any("/" in word or word.startswith(".") for word in (place.get("pod", ""), place.get("name", ""))):
            sys.exit("Refused: that is not the name of a volume.")


def main() -> None:
    os.environ["LC_ALL"] = "C"
    request = json.loads(sys.argv[-1])
    if "--restricted" in sys.argv:
        refuse_unless_allowed(request)
    try:
        {**OF_A_BACKUP, **OF_A_RESTORE}[request["do"]](request)
    except (OSError, tarfile.TarError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
