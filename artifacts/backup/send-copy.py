#!/usr/bin/python3
"""Gives other nodes an encrypted copy of this control node's etcd and keys. Its argument names the timers' settings.

A copy is the cluster's survey as one line of JSON, then control-plane.tar. It is gzipped and encrypted by OpenSSL, and
ends with the HMAC of all that. adapters/backup/encryption.ts opens it.
"""

from __future__ import annotations

import hashlib
import hmac
import json
import shlex
import subprocess
import sys
import tempfile
from typing import IO

ENCRYPT = "openssl enc -aes-256-ctr -pbkdf2 -iter 10000 -md sha256 -pass"


def asking(way: dict, request: dict) -> list[str]:
    text = json.dumps(request)
    return [*way["ssh"], "%s %s" % (way["part"], shlex.quote(text)) if "part" in way else text]


def digest_of(file: IO[bytes], digest: hmac.HMAC | hashlib._Hash) -> bytes:
    file.seek(0)
    for block in iter(lambda: file.read(1 << 20), b""):
        digest.update(block)
    return digest.digest()


def write_copy(way: dict, key_file: str, copy: IO[bytes]) -> None:
    survey, control_plane = (shlex.join(asking(way, {"do": job})) for job in ("survey", "control-plane"))
    script = "{ %s && %s; } | gzip -1 | %s %s" % (survey, control_plane, ENCRYPT, shlex.quote("file:" + key_file))
    if subprocess.run(["bash", "-o", "pipefail", "-c", script], stdin=subprocess.DEVNULL, stdout=copy, check=False).returncode:
        sys.exit("No copy was made, and the earlier ones are as they were.")
    with open(key_file, "rb") as key:
        signing_key = hashlib.sha256(b"hmac " + key.read()).digest()
    copy.write(digest_of(copy, hmac.new(signing_key, digestmod="sha256")))


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        settings = json.load(file)
    node, ways = settings["controls"][0], settings["nodes"]
    causes = []
    with tempfile.TemporaryFile(dir="/var/tmp", buffering=0) as copy:
        write_copy(ways[node], settings["copies"]["keyFile"], copy)
        request = {"do": "keep-copy", "from": node, "sha256": digest_of(copy, hashlib.sha256()).hex()}
        for holder in settings["copies"]["holders"]:
            copy.seek(0)
            sent = subprocess.run(asking(ways[holder], request), stdin=copy, capture_output=True, text=True, check=False)
            if sent.returncode != 0:
                causes.append("%s got no copy: %s" % (holder, " ".join(sent.stderr.strip().splitlines()[-1:])))
    sys.exit("\n".join(causes) or 0)


if __name__ == "__main__":
    main()
