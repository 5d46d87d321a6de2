#!/usr/bin/python3
"""Takes one backup with restic, applies the retention rule, and prints the backup's id.

nestor runs it on the operator's machine, and a timer on each control node. It reads its settings, as JSON, from the
file that its argument names or else from standard input:

restic, env     the command, and its variables
nodes           {name: {ssh, part}}: the command that reaches a node, and the shell words that run part.py there,
                unless the key is bound to it
controls        the nodes to ask for the control plane, in order
snapshotScript  the text of etcd-snapshot, unless the nodes have it
stack           the state and the records, or stackFile, which holds them
skip            the claims and buckets to leave out, as patterns
image           that of a pod which mounts an idle claim
keep            {last, daily, weekly, monthly}. Without it, no backup is removed
unlessNewerThan in hours: another control node may just have done the work, or still be at it

With --check after the file, it only opens the repository and reaches each node. With --list, it prints the stack's
snapshots.

A backup is several restic snapshots of one file each. Those of its own have the tag backup=ID. The packs of volumes
and buckets have pack=ID instead, since later backups use them too: a manifest has a tag needs=ID/FILE for each.
"""

from __future__ import annotations

import collections
import contextlib
import fnmatch
import json
import os
import secrets
import shlex
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator

MANIFEST = "manifest.json"
# The manifest of a backup that lacks something. It counts for no rule, and so pushes no whole backup out.
INCOMPLETE = "incomplete.json"
LISTINGS = "listings.tar"
# Parts with no manifest may belong to a backup that is still being taken.
ORPHAN_SECONDS = 24 * 3600
# How long an unfinished backup is watched before it is taken for dead.
QUIET_SECONDS = 30
MOST_PACKS = 32
STAMP = "%Y%m%dT%H%M%S"
# What the survey says of a volume for this run alone.
PASSING = ("pod", "pods", "direct", "serves", "isWal", "why")

Snapshot = collections.namedtuple("Snapshot", "id file backup pack needs")


class Failure(Exception):
    pass


def last_words(text: str, code: int) -> str:
    return " ".join(text.strip().splitlines()[-4:])[-600:] or "exit code %d" % code


def output(command: list[str], **options: object) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        raise Failure(last_words(result.stderr, result.returncode))
    return result.stdout


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def stamp(seconds_ago: float = 0) -> str:
    return time.strftime(STAMP, time.gmtime(time.time() - seconds_ago))


def bytes_by_pack(entries: dict) -> dict[str, int]:
    sizes = collections.Counter()
    for entry in entries.values():
        if "size" in entry:
            sizes[entry["pack"]] += entry["size"]
    return sizes


def reusable(entries: dict, packed: dict[str, int]) -> dict:
    """The entries that need not be read again. What lives on in a pack that is mostly dead, or one too many, does."""
    living = bytes_by_pack(entries)
    worth_keeping = [pack for pack in living if pack in packed and 2 * living[pack] >= packed[pack]]
    kept = set(sorted(worth_keeping, key=living.get, reverse=True)[: MOST_PACKS - 1])
    return {name: entry for name, entry in entries.items() if "size" not in entry or entry["pack"] in kept}


class Backup:
    def __init__(self, settings: dict) -> None:
        self.settings = settings
        self.env = {**os.environ, **settings.get("env", {})}
        self.id = self.control = self.folder = ""
        # A stack that was made anew under this name must not thin out the former one's backups.
        self.owner = "stack=" + json.loads(settings["stack"]["files"]["identity.json"])["id"]
        self.manifest = {"format": 2, "volumes": [], "buckets": [], "others": [], "skipped": [], "notCopied": []}
        self.stored: set[str] = set()
        self.needs: list[str] = []
        self.listings: list[str] = []

    def restic(self, *args: str, text: str = "", timeout: float | None = None) -> str:
        return output([*self.settings["restic"], *args], input=text, env=self.env, timeout=timeout)

    def on(self, node: str | None, request: dict) -> list[str]:
        if node not in self.settings["nodes"]:
            raise Failure("it is on %s, which is not one of the stack's nodes" % node if node else "no pod tells which node has it")
        way = self.settings["nodes"][node]
        text = json.dumps(request)
        return [*way["ssh"], "%s %s" % (way["part"], shlex.quote(text)) if "part" in way else text]

    def ask(self, node: str, request: dict, given: object = None) -> dict:
        return json.loads(output(self.on(node, request), input=json.dumps(given) + "\n") or "{}")

    def saving(self, name: str, *tags: str) -> list[str]:
        flags = ["--tag=" + tag for tag in (*tags, self.owner)]
        return [*self.settings["restic"], "backup", "--quiet", *flags, "--stdin-filename", name]

    def save(self, name: str, content: object, *tags: str) -> None:
        output([*self.saving(name, "backup=" + self.id, *tags), "--stdin"], input=json.dumps(content), env=self.env)

    def save_output(self, name: str, command: list[str]) -> None:
        output([*self.saving(name, "backup=" + self.id), "--stdin-from-command", "--", *command], input="", env=self.env)

    def control_plane(self) -> dict:
        causes = []
        for node in self.settings["controls"]:
            self.control = node
            try:
                say("etcd and the cluster's keys, from " + self.control)
                request = {"do": "control-plane", "snapshotScript": self.settings.get("snapshotScript")}
                self.save_output("control-plane.tar", self.on(self.control, request))
                return self.ask(self.control, {"do": "survey"})
            except Failure as cause:
                causes.append("%s: %s" % (self.control, cause))
        raise Failure("\n".join(causes))

    def fetch_listings(self) -> None:
        """Those of the last backup. Without them, all is read."""
        snapshots = self.snapshots()
        self.stored = {it.pack for it in snapshots}
        with contextlib.suppress(Failure, IndexError, tarfile.TarError), tempfile.NamedTemporaryFile(dir=self.folder) as file:
            self.restic("dump", [it.id for it in snapshots if it.file == LISTINGS][-1], "/" + LISTINGS, "--target", file.name)
            with tarfile.open(file.name) as listings:
                for member in listings:
                    with open(os.path.join(self.folder, os.path.basename(member.name)), "wb") as listing:
                        listing.write(listings.extractfile(member).read())

    def last_listing(self, key: str) -> tuple[dict, dict[str, int]]:
        """Its entries, and what each of its packs that is still stored held when it was new."""
        try:
            with open(os.path.join(self.folder, key), encoding="utf-8") as file:
                entries, packed = map(json.loads, file)
        except (FileNotFoundError, ValueError):
            return {}, {}
        return entries, {pack: size for pack, size in packed.items() if "%s/%s.tar" % (pack, key) in self.stored}

    def pack(self, name: str, command: list[str], given: list[dict]) -> dict:
        """Stores the pack that a node writes, and returns its listing."""
        with tempfile.TemporaryFile("w+", dir=self.folder) as said:
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=said) as node:
                with contextlib.suppress(BrokenPipeError), node.stdin:
                    node.stdin.write("".join(json.dumps(line) + "\n" for line in given).encode())
                saved = subprocess.run([*self.saving(name, "pack=" + self.id), "--stdin"], stdin=node.stdout, capture_output=True, text=True, env=self.env, check=False)
            said.seek(0)
            words = said.read()
        if saved.returncode != 0 and (node.returncode == 0 or "no data read" not in saved.stderr):
            raise Failure(last_words(saved.stderr, saved.returncode))
        if node.returncode != 0:
            raise Failure(last_words(words, node.returncode))
        return json.loads(words[words.rindex('\n{"entries": ') :].split("\n")[1])

    def copy(self, key: str, node: str | None, request: dict, way: dict | None = None) -> dict:
        """Returns what the manifest says of the copy."""
        before, packed = self.last_listing(key)
        listing = self.pack(key + ".tar", self.on(node, request), [way or {}, reusable(before, packed)])
        entries = {name: {"pack": self.id, **entry} if "size" in entry else entry for name, entry in listing.pop("entries").items()}
        living = bytes_by_pack(entries)
        packed = {pack: packed.get(pack, size) for pack, size in living.items()}
        with open(os.path.join(self.folder, key), "w", encoding="utf-8") as file:
            print(json.dumps(entries), json.dumps(packed), sep="\n", file=file)
        self.listings.append(key)
        self.needs += ["%s/%s.tar" % (pack, key) for pack in packed]
        sizes = {"bytes": sum(living.values()), "readBytes": living[self.id]}
        return {"copy": {"listing": key, "packs": sorted(packed), **sizes, **listing}}

    def is_skipped(self, name: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in self.settings["skip"])

    def skips(self, *names: str) -> bool:
        is_skipped = any(map(self.is_skipped, names))
        self.manifest["skipped"] += names[:1] if is_skipped else []
        return is_skipped

    def attempt(self, name: str, work: Callable[[], object]) -> bool:
        """One that can't be copied keeps no other from being so."""
        try:
            work()
        except Failure as cause:
            self.manifest["notCopied"].append({"name": name, "claim": name, "why": str(cause)})
            return False
        return True

    @contextlib.contextmanager
    def mounted(self, volume: dict) -> Iterator[dict]:
        if volume["direct"] or "pod" in volume:
            yield volume
            return
        try:
            yield {**volume, **self.ask(self.control, {**volume, "do": "mount", "image": self.settings["image"]})}
        finally:
            self.ask(self.control, {**volume, "do": "unmount"})

    def copy_volume(self, volume: dict, of_its_database: list[dict]) -> None:
        if "why" in volume:
            raise Failure(volume["why"])
        say("the volume of " + volume["claim"])
        wal = next(({"wal": it} for it in of_its_database if it.get("isWal")), {})
        with self.mounted(volume) as place:
            request = {**place, **wal, "do": "copy-database" if volume.get("serves") else "copy-volume"}
            volume.update(self.copy("volume-" + volume["name"], place.get("node"), request))

    def copy_store(self, store: str) -> None:
        opened = self.ask(self.control, {"do": "open-store", "store": store})
        way = opened["way"]

        def copy_bucket(bucket: dict) -> None:
            say("the bucket " + bucket["name"])
            key = "bucket-%s-%s" % (store.replace("/", "."), bucket["name"])
            copied = self.copy(key, way["node"], {"do": "copy-bucket", "name": bucket["name"]}, way)
            self.manifest["buckets"].append({**bucket, "store": store, **copied})

        for bucket in opened["buckets"] if "buckets" in opened else self.ask(way["node"], {"do": "list-buckets"}, way):
            # Ceph adds a random suffix to the name of a claim's bucket.
            names = ["bucket:" + name for name in (bucket["name"], bucket.get("claim", "").partition("/")[2]) if name]
            if not self.skips(*names):
                self.attempt(names[0], lambda: copy_bucket(bucket))

    def copy_released(self, volume: dict) -> None:
        """One whose node or folder is gone has nothing left to lose."""
        try:
            if volume["node"] in self.settings["nodes"]:
                self.copy_volume(volume, [])
        except Failure as cause:
            if not str(cause).endswith(" is missing"):
                raise

    def copy_database(self, database: str, volumes: list[dict]) -> None:
        """Any instance may be the primary tomorrow, so it is left out only if they all are."""
        own = [it for it in volumes if database in (it.get("database"), it.get("heldBy"))]
        if all(self.is_skipped(it["claim"]) for it in own):
            self.manifest["skipped"] += [it["claim"] for it in own]
            return
        for primary in (it for it in own if "database" in it):
            return self.copy_volume(primary, own)
        raise Failure("its primary has no volume")

    def copy_data(self, volumes: list[dict]) -> None:
        """Buckets come last, so that no row refers to an object that the backup lacks."""
        stores = []
        for database in sorted({it.get("database") or it.get("heldBy") for it in volumes} - {None, "buckets"}):
            self.attempt("PostgreSQL " + database, lambda: self.copy_database(database, volumes))
        for volume in volumes:
            if volume.get("heldBy") == "buckets":
                stores += [] if self.skips(volume["claim"]) else ["seaweedfs"]
            elif volume.get("released") and not self.is_skipped(volume["claim"]):
                self.attempt("the released volume " + volume["name"], lambda: self.copy_released(volume))
            elif not {"heldBy", "database", "released"} & set(volume) and not self.skips(volume["claim"]):
                self.attempt(volume["claim"], lambda: self.copy_volume(volume, []))
            kept = {key: value for key, value in volume.items() if key not in PASSING}
            self.manifest["volumes" if "copy" in volume else "others"].append(kept)
        self.attempt("Ceph's buckets", lambda: stores.extend(self.ask(self.control, {"do": "ceph-stores"})))
        for store in stores:
            self.attempt("the buckets of " + store, lambda: self.copy_store(store))

    def save_listings(self) -> None:
        with tempfile.NamedTemporaryFile(dir=self.folder) as file:
            with tarfile.open(file.name, "w") as listings:
                for key in self.listings:
                    listings.add(os.path.join(self.folder, key), key)
            self.save_output(LISTINGS, ["cat", file.name])

    def take(self) -> list[dict]:
        """Returns what it could not copy."""
        self.id = "%s-%s" % (stamp(), secrets.token_hex(2))
        survey = self.control_plane()
        with tempfile.TemporaryDirectory(dir="/var/tmp" if "stackFile" in self.settings else None) as self.folder:
            self.fetch_listings()
            self.copy_data(survey.pop("volumes"))
            self.save_listings()
        self.save("stack.json", self.settings["stack"])
        if set(self.needs) - {it.pack for it in self.snapshots()}:
            raise Failure("another run has removed data that this one counted on. Run it again.")
        gaps = self.manifest["notCopied"]
        size = sum(it["copy"]["bytes"] for it in self.manifest["volumes"] + self.manifest["buckets"])
        tags = ["bytes=%d" % size, *("needs=" + pack for pack in self.needs)]
        self.save(INCOMPLETE if gaps else MANIFEST, {**survey, **self.manifest}, *tags)
        return gaps

    def check(self) -> None:
        self.restic("cat", "config", "--no-lock", timeout=60)
        for node in self.settings["nodes"]:
            self.ask(node, {"do": "nothing"})

    def snapshots(self) -> list[Snapshot]:
        """Ours, the oldest first. A pack that `restic repair` has cut is no longer one."""
        found = []
        for snapshot in json.loads(self.restic("snapshots", "--json", "--tag", self.owner)):
            file, tags = snapshot["paths"][0][1:], [tag.partition("=")[::2] for tag in snapshot.get("tags", [])]
            named = dict(tags)
            pack = "%s/%s" % (named["pack"], file) if "pack" in named and "repaired" not in named else None
            needs = [value for name, value in tags if name == "needs"]
            found.append(Snapshot(snapshot["id"], file, named.get("backup") or named.get("pack"), pack, needs))
        return sorted((it for it in found if it.backup), key=lambda it: it.backup)

    def is_due(self, hours: float) -> bool:
        """Waits for another node's backup to end or die, since two at once would pause the same pods."""
        before = None
        while True:
            # A run holds a lock, except between two of its parts.
            is_locked = before and self.restic("list", "locks", "--no-lock").strip()
            snapshots = self.snapshots()
            ended = {it.backup for it in snapshots if it.file == INCOMPLETE}
            recent = [it for it in snapshots if it.backup > stamp(hours * 3600) and it.backup not in ended]
            if any(it.file == MANIFEST for it in recent):
                return False
            if not recent or (recent == before and not is_locked):
                return True
            before = recent
            time.sleep(QUIET_SECONDS)
            self.restic("unlock")

    def thin_out(self) -> None:
        """The rule judges manifests alone, so that a backup is kept or dropped whole. An incomplete one stays while it is the last."""
        ended = {it.backup for it in self.snapshots() if it.file in (MANIFEST, INCOMPLETE)}
        rule = ["--keep-%s=%d" % pair for pair in self.settings["keep"].items()]
        self.restic("forget", "--tag", self.owner, "--path", "/" + MANIFEST, "--group-by", "", *rule)
        snapshots = self.snapshots()
        kept = [it for it in snapshots if it.file == MANIFEST or (it.file == INCOMPLETE and it.backup >= max(ended))]
        backups, packs = {it.backup for it in kept}, {pack for it in kept for pack in it.needs}
        unused = [it for it in snapshots if (it.pack not in packs if it.pack else it.backup not in backups)]
        dropped = [it.id for it in unused if it.backup in ended or it.backup < stamp(ORPHAN_SECONDS)]
        if dropped:
            self.restic("forget", "--prune", *dropped)


def main() -> None:
    with open(sys.argv[1] if len(sys.argv) > 1 else 0, encoding="utf-8") as file:
        settings = json.load(file)
    if "stackFile" in settings:
        with open(settings["stackFile"], encoding="utf-8") as file:
            settings["stack"] = json.load(file)
    backup = Backup(settings)
    try:
        if "--check" in sys.argv:
            return backup.check()
        if "--list" in sys.argv:
            return print(backup.restic("snapshots", "--json", "--no-lock", "--tag", backup.owner, timeout=40))
        # Only the locks of runs that died.
        backup.restic("unlock")
        hours = settings.get("unlessNewerThan")
        if hours and not backup.is_due(hours):
            return say("A recent backup exists.")
        gaps = backup.take()
    except (Failure, subprocess.TimeoutExpired) as cause:
        sys.exit("No backup was made, and the earlier ones are as they were:\n%s" % cause)
    try:
        if "keep" in settings:
            backup.thin_out()
    except Failure as cause:
        say("warning: old backups were not removed: %s" % cause)
    if gaps:
        lines = "".join("\n  %(name)s: %(why)s" % gap for gap in gaps)
        sys.exit("No whole backup was made. %s has all but:%s\nFix that, or name the claim or the bucket in backups.skip." % (backup.id, lines))
    return print(backup.id)


if __name__ == "__main__":
    main()
