"""Copies a volume's files as they were at one instant, and puts them back."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import re
import select
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

import packs
from cluster import output

CTR = ("ctr", "--namespace", "k8s.io")
KUBELET = "/var/lib/kubelet"
# It leaves ctr the rest of five seconds to resume them.
PAUSE_SECONDS = 3.5
PAUSES = 2
# A file's times come from a coarse clock, so a write that soon after the last one may not move them.
SETTLED_NS = 10**9
# The kubelet evicts pods from a disk that has less room.
EVICTION_SHARE = 0.15
GONE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ESTALE)
# tar sets the folders' attributes last, when the second archive may have removed some.
OF_A_GONE_FOLDER = r"(ACLs? .*|Cannot (utime|change \w+.*|stat)): (No such file|Not a directory)|Exiting with"

Write = Callable[[bytes], object]


class TooLong(Exception):
    pass


def folder_of(place: dict) -> str:
    if place.get("direct"):
        return place["path"]
    pattern = "%s/pods/%s/volumes/*/%s" % (KUBELET, glob.escape(place["pod"]), glob.escape(place["name"]))
    with open("/proc/self/mounts", encoding="utf-8", errors="replace") as table:
        mounted = {line.split()[1] for line in table}
    for folder in glob.glob(pattern + "/mount") + glob.glob(pattern):
        if os.path.realpath(folder) in mounted:
            return folder
    return sys.exit("its pod no longer has it mounted")


@contextlib.contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in GONE:
            raise


def walk(folder: str, prefix: str, leaves_out: Callable[[str], object]) -> Iterator[tuple[str, str, os.stat_result]]:
    """Each name, a path to it and its status. The path starts from an open folder, so no link can lead it astray."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        for child in sorted(os.listdir(descriptor)):
            name, path = prefix + child, "/proc/self/fd/%d/%s" % (descriptor, child)
            if name == "lost+found" or leaves_out(name):
                continue
            with unless_gone():
                status = os.lstat(path)
                if not stat.S_ISSOCK(status.st_mode):
                    yield name, path, status
                if stat.S_ISDIR(status.st_mode):
                    yield from walk(path, name + "/", leaves_out)
    finally:
        os.close(descriptor)


def whole_tree(folder: str, leaves_out: Callable[[str], object] = lambda _: False) -> Iterator[tuple[str, str, os.stat_result]]:
    root = os.path.realpath(folder)
    if not os.path.isdir(root):
        sys.exit("%s is missing" % folder)
    yield "", root, os.stat(root)
    yield from walk(root, "", leaves_out)


def attributes_of(path: str) -> dict[str, str]:
    try:
        names = os.listxattr(path, follow_symlinks=False)
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, *GONE):
            raise
        names = []
    return {name: os.getxattr(path, name, follow_symlinks=False).hex() for name in names if name != "security.selinux"}


def version_of(status: os.stat_result) -> str:
    return "%d %d %d %d" % (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def read(name: str, path: str, status: os.stat_result, write: Write) -> dict:
    entry = {"mode": status.st_mode, "owner": [status.st_uid, status.st_gid], "time": status.st_mtime_ns}
    if time.time_ns() - status.st_ctime_ns > SETTLED_NS:
        entry["version"] = version_of(status)
    if attributes := attributes_of(path):
        entry["attributes"] = attributes
    if stat.S_ISLNK(status.st_mode):
        entry["target"] = os.readlink(path)
    elif stat.S_ISREG(status.st_mode):
        entry.update(size=status.st_size, used=min(status.st_size, status.st_blocks * 512))
        if status.st_nlink > 1:
            entry["inode"] = status.st_ino
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as content:
            try:
                packs.add(write, name, entry, content)
            except OSError as error:
                # Half a member would spoil the rest of the pack.
                sys.exit("%s could not be copied: %s" % (name, error.strerror))
    elif status.st_rdev:
        entry["device"] = status.st_rdev
    return entry


def read_changes(tree: Iterator[tuple[str, str, os.stat_result]], known: dict, write: Write) -> dict:
    entries = {}
    for name, path, status in tree:
        with unless_gone():
            is_known = known.get(name, {}).get("version") == version_of(status)
            entries[name] = known[name] if is_known else read(name, path, status, write)
    return entries


def containers_of(pods: list[str], *labels: str) -> list[str]:
    filters = (",".join(('labels."io.kubernetes.pod.uid"=="%s"' % uid, 'labels."io.cri-containerd.kind"=="container"', *labels)) for uid in pods)
    listed = output(*CTR, "containers", "list", "--quiet", *filters).split() if pods else []
    tasks = [line.split() for line in output(*CTR, "tasks", "list").splitlines()] if listed else []
    return [task[0] for task in tasks if task and task[0] in listed and task[-1] != "STOPPED"]


def each_task(verb: str, containers: list[str]) -> bool:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started = [subprocess.Popen((*CTR, "tasks", verb, container), **quiet) for container in containers]
    return not any([process.wait() for process in started])


@contextlib.contextmanager
def paused(pods: list[str]) -> Iterator[float]:
    """Yields the time at which they resume, whatever becomes of this process: a child in its own session sees to that."""
    containers = containers_of(pods)
    (holding, hold), (hearing, say) = os.pipe(), os.pipe()
    deadline = time.monotonic() + PAUSE_SECONDS
    child = os.fork()
    if child == 0:
        try:
            os.setsid()
            for descriptor in (hold, hearing, 1, 2):
                os.close(descriptor)
            os.write(say, b"y" if each_task("pause", containers) else b"n")
            select.select([holding], [], [], max(0, deadline - time.monotonic()))
        finally:
            each_task("resume", containers)
            os._exit(0)
    os.close(say)
    try:
        yield deadline if os.read(hearing, 1) == b"y" else 0
    finally:
        os.close(hold)
        os.waitpid(child, 0)


def read_paused(folder: str, known: dict, pods: list[str]) -> dict | None:
    """The changes go to this node's disk first, which is faster than the network. None if there were too many."""
    room = shutil.disk_usage("/var/tmp").free // 10
    with tempfile.TemporaryFile(dir="/var/tmp") as spool:
        with paused(pods) as deadline:

            def in_time(passing: object) -> object:
                if time.monotonic() > deadline or spool.tell() > room:
                    raise TooLong
                return passing

            try:
                entries = in_time(read_changes(map(in_time, whole_tree(folder)), known, lambda block: spool.write(in_time(block))))
            except TooLong:
                return None
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
    return entries


def copy(request: dict) -> None:
    """A volume that stays as it is between two readings needs no pause."""
    folder, write = folder_of(request), sys.stdout.buffer.write
    packs.read_line()
    entries = read_changes(whole_tree(folder), packs.read_line(), write)
    for _ in range(PAUSES):
        if any("version" not in entry for entry in entries.values()):
            time.sleep(SETTLED_NS / 1e9)
        before, entries = entries, read_changes(whole_tree(folder), entries, write)
        is_still = len(entries) == len(before) and all(entry is before.get(name) for name, entry in entries.items())
        if not is_still and not request["pods"]:
            continue
        at_one_instant = entries if is_still else read_paused(folder, entries, request["pods"])
        if at_one_instant:
            # An empty mount point would pass for an empty volume.
            folder_of(request)
            return packs.finish(at_one_instant)
    folder_of(request)
    return packs.finish(entries, consistent=False)


def emptied(request: dict, needed: int) -> str:
    """The volume's folder, with whatever it had moved aside."""
    folder = folder_of(request)
    os.makedirs(folder, exist_ok=True)
    disk = shutil.disk_usage(folder)
    is_nodes_own = request.get("spare") and os.stat(folder).st_dev == os.stat(KUBELET).st_dev
    room = disk.total - disk.used if not is_nodes_own else disk.free - int(disk.total * EVICTION_SHARE)
    if needed > room:
        sys.exit("It needs %d MiB, and its disk has room for %d." % (needed >> 20, max(room, 0) >> 20))
    present = [name for name in os.listdir(folder) if name != "lost+found"]
    aside = tempfile.mkdtemp(prefix=".before-restore-", dir=folder) if present else ""
    for name in present:
        os.rename(os.path.join(folder, name), os.path.join(aside, name))
    return folder


def set_status(path: str, entry: dict) -> None:
    os.chown(path, *entry["owner"], follow_symlinks=False)
    if not stat.S_ISLNK(entry["mode"]):
        os.chmod(path, stat.S_IMODE(entry["mode"]))
    for name, value in entry.get("attributes", {}).items():
        try:
            os.setxattr(path, name, bytes.fromhex(value), follow_symlinks=False)
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
    os.utime(path, ns=(entry["time"], entry["time"]), follow_symlinks=False)


def put(request: dict) -> None:
    packs.read_line()
    entries = dict(sorted(packs.read_line().items()))
    for name in filter(None, entries):
        parent, _, child = name.rpartition("/")
        if child in ("", ".", "..") or name.startswith("/") or not stat.S_ISDIR(entries.get(parent, {}).get("mode", 0)):
            sys.exit("The backup names %r, which is in none of the volume's folders." % name)
    first_names = {entry["inode"]: name for name, entry in reversed(entries.items()) if "inode" in entry}
    links = {name: first_names[entry["inode"]] for name, entry in entries.items() if first_names.get(entry.get("inode"), name) != name}
    files = {name: entry for name, entry in entries.items() if "size" in entry and name not in links}
    folder = emptied(request, sum(entry["used"] for entry in files.values()))
    os.umask(0o077)
    os.chdir(folder)
    for name, entry in entries.items():
        if "target" in entry:
            os.symlink(entry["target"], name)
        elif name and stat.S_ISDIR(entry["mode"]):
            os.mkdir(name)
        elif name and "size" not in entry:
            os.mknod(name, entry["mode"], entry.get("device", 0))
    for name, content in packs.contents(files):
        with open(name, "wb") as file:
            has_holes = files[name]["used"] < files[name]["size"]
            while block := content.read(1 << 16):
                if has_holes and block.count(0) == len(block):
                    file.seek(len(block), os.SEEK_CUR)
                else:
                    file.write(block)
            file.truncate()
    for name, first in links.items():
        os.link(first, name)
    for name, entry in reversed(entries.items()):
        set_status(name or ".", entry)
    output("sync", "--file-system", ".")


def put_tar(request: dict) -> None:
    """A volume of format 1 is two of tar's incremental archives. They would remove what was moved aside."""
    folder = emptied(request, 0)
    draft = tempfile.mkdtemp(prefix=".restoring-", dir=folder)
    keeping = ("--numeric-owner", "--xattrs", "--xattrs-include=*", "--acls", "--same-permissions")
    command = ("tar", "--extract", "--incremental", "--ignore-zeros", *keeping, "--directory", draft)
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    lines = result.stderr.splitlines()
    faults = [line for line in lines if not re.search(OF_A_GONE_FOLDER, line)]
    if result.returncode != 0 and (faults or not lines):
        sys.exit("tar failed: %s" % "\n".join(faults[-3:]))
    root = read("", draft, os.stat(draft), len)
    for name in set(os.listdir(draft)) - {"lost+found"}:
        os.rename(os.path.join(draft, name), os.path.join(folder, name))
    shutil.rmtree(draft)
    set_status(os.path.realpath(folder), root)
    output("sync", "--file-system", folder)
