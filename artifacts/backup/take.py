#!/usr/bin/python3
"""Takes one backup with restic, applies the retention rule, and prints the backup's id.

nestor runs it on the operator's machine, and a timer on each control node. It reads its settings, as JSON, from the
file that its argument names or else from standard input:

restic, env     the command, and its variables
nodes           {name: {ssh, part}}: the command that reaches a node, and the shell words that run part.py there,
                unless the key is bound to it
controls        the nodes to ask for the control plane, in order
snapshotScript  the text of etcd-snapshot
stack           the state and the records
keep            {last, daily, weekly, monthly}
unlessNewerThan in hours: another control node may just have done the work, or still be at it

With --check after the file, it only opens the repository and reaches each node.
"""

import json
import os
import secrets
import shlex
import subprocess
import sys
import time

MANIFEST = "manifest.json"
# Parts with no manifest may belong to a backup that is still being taken.
ORPHAN_SECONDS = 24 * 3600
# How long an unfinished backup is watched before it is taken for dead.
QUIET_SECONDS = 30
STAMP = "%Y%m%dT%H%M%S"


class Failure(Exception):
    pass


def output(command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        raise Failure("\n".join(result.stderr.strip().splitlines()[-6:]) or "exit code %d" % result.returncode)
    return result.stdout


def say(text):
    print(text, file=sys.stderr, flush=True)


def stamp(seconds_ago=0):
    return time.strftime(STAMP, time.gmtime(time.time() - seconds_ago))


class Backup:
    def __init__(self, settings):
        self.settings = settings
        self.id = ""
        # A stack that was made anew under this name must not thin out the former one's backups.
        self.owner = "stack=" + json.loads(settings["stack"]["files"]["identity.json"])["id"]

    def restic(self, *args, text="", timeout=None):
        env = {**os.environ, **self.settings["env"]}
        return output([*self.settings["restic"], *args], input=text, env=env, timeout=timeout)

    def on(self, node, request):
        if node not in self.settings["nodes"]:
            raise Failure("%s holds a volume, and is not one of the stack's nodes. List it, and run `nestor up`." % node)
        way = self.settings["nodes"][node]
        text = json.dumps(request)
        return [*way["ssh"], "%s %s" % (way["part"], shlex.quote(text)) if "part" in way else text]

    def save(self, name, command=None, text=""):
        source = ("--stdin-from-command", "--", *command) if command else ("--stdin",)
        tags = ("--tag", "backup=" + self.id, "--tag", self.owner)
        self.restic("backup", "--quiet", *tags, "--stdin-filename", name, *source, text=text)

    def control_plane(self):
        causes = []
        for node in self.settings["controls"]:
            try:
                say("etcd and the cluster's keys, from " + node)
                request = {"do": "control-plane", "snapshotScript": self.settings["snapshotScript"]}
                self.save("control-plane.tar", self.on(node, request))
                return json.loads(output(self.on(node, {"do": "survey"}), input=""))
            except Failure as cause:
                causes.append("%s: %s" % (node, cause))
        raise Failure("\n".join(causes))

    def take(self):
        self.id = "%s-%s" % (stamp(), secrets.token_hex(2))
        survey = self.control_plane()
        for volume in survey["volumes"]:
            say("the volume of %(claim)s, on %(node)s" % volume)
            request = {"do": "volume", "path": volume["path"], "pods": volume.pop("pods")}
            self.save("volume-%(name)s.tar" % volume, self.on(volume["node"], request))
        self.save("stack.json", text=json.dumps(self.settings["stack"]))
        self.save(MANIFEST, text=json.dumps({"format": 1, **survey}))
        return survey

    def check(self):
        self.restic("cat", "config", "--no-lock", timeout=60)
        for node in self.settings["nodes"]:
            output(self.on(node, {"do": "nothing"}), input="")

    def snapshots(self):
        """(the backup's id, whether it is the manifest, restic's id) of each one that is ours."""
        return [
            (tag[len("backup=") :], snapshot["paths"] == ["/" + MANIFEST], snapshot["id"])
            for snapshot in json.loads(self.restic("snapshots", "--json", "--tag", self.owner))
            for tag in snapshot.get("tags", [])
            if tag.startswith("backup=")
        ]

    def whole(self):
        return {backup for backup, is_manifest, _ in self.snapshots() if is_manifest}

    def is_due(self, hours):
        """Waits for another node's backup to end or die, since two at once would pause the same pods."""
        before = None
        while True:
            # A run holds a lock, except between two of its parts.
            is_locked = before and self.restic("list", "locks", "--no-lock").strip()
            since = stamp(hours * 3600)
            recent = [(is_manifest, part) for backup, is_manifest, part in self.snapshots() if backup > since]
            if any(is_manifest for is_manifest, _ in recent):
                return False
            if not recent or (recent == before and not is_locked):
                return True
            before = recent
            time.sleep(QUIET_SECONDS)
            self.restic("unlock")

    def thin_out(self):
        """The rule judges manifests alone, so that a backup is kept or dropped whole."""
        before = self.whole()
        rule = ["--keep-%s=%d" % pair for pair in self.settings["keep"].items()]
        self.restic("forget", "--tag", self.owner, "--path", "/" + MANIFEST, "--group-by", "", *rule)
        kept = self.whole()
        parts = [(backup, part) for backup, _, part in self.snapshots() if backup not in kept]
        dropped = [part for backup, part in parts if backup in before or backup < stamp(ORPHAN_SECONDS)]
        if dropped:
            self.restic("forget", "--prune", *dropped)


def main():
    with open(sys.argv[1] if len(sys.argv) > 1 else 0, encoding="utf-8") as file:
        settings = json.load(file)
    backup = Backup(settings)
    try:
        if "--check" in sys.argv:
            return backup.check()
        # Only the locks of runs that died.
        backup.restic("unlock")
        hours = settings.get("unlessNewerThan")
        if hours and not backup.is_due(hours):
            return say("A recent backup exists.")
        survey = backup.take()
    except (Failure, subprocess.TimeoutExpired) as cause:
        sys.exit("No backup was made, and the earlier ones are as they were:\n%s" % cause)
    for volume in survey["notCopied"] if hours else []:
        say("not copied: %(name)s, of the claim %(claim)s: %(why)s" % volume)
    try:
        backup.thin_out()
    except Failure as cause:
        say("warning: the backup is whole, but old ones were not removed: %s" % cause)
    return print(backup.id)


if __name__ == "__main__":
    main()
