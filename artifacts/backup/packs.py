"""The two streams between a node and the repository.

A listing has an entry for each file or object of one volume or bucket. An entry with a `size` has content, which is in
a pack: a tar of what one backup had to read. An entry whose `version` is still the same is not read again.

To copy, a node gets a line of keys and a line with the last listing. It writes a pack, and the new listing as the last
line of its standard error. To put back, it gets those two lines and then the listing's packs, the oldest first.
"""

from __future__ import annotations

import json
import re
import sys
import tarfile
from collections.abc import Callable, Iterator
from typing import IO

BLOCK = 1 << 20


def read_line() -> dict:
    return json.loads(sys.stdin.buffer.readline())


def member_name(name: str) -> str:
    """To tar, a name that ends in a slash is a folder's."""
    return re.sub("/$", "%2F", name)


def add(write: Callable[[bytes], object], name: str, entry: dict, content: IO[bytes]) -> bool:
    """Returns whether the content was as long as its entry says. If not, zeros make up for it."""
    header = tarfile.TarInfo(member_name(name))
    header.size, header.mode = entry["size"], entry.get("mode", 0o600) & 0o777
    write(header.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape"))
    left, is_whole = header.size, True
    while left:
        block = content.read(min(left, BLOCK)) if is_whole else b""
        is_whole = bool(block)
        block = block or bytes(min(left, BLOCK))
        write(block)
        left -= len(block)
    write(bytes(-header.size % tarfile.BLOCKSIZE))
    return is_whole


def finish(entries: dict, **facts: object) -> None:
    """The facts go to the manifest."""
    sys.stdout.buffer.write(bytes(2 * tarfile.BLOCKSIZE))
    sys.stdout.buffer.flush()
    print("\n" + json.dumps({"entries": entries, "consistent": True, **facts}), file=sys.stderr)


def contents(entries: dict) -> Iterator[tuple[str, IO[bytes]]]:
    """A name may come several times, and its last content is the right one."""
    names = {member_name(name): name for name, entry in entries.items() if "size" in entry}
    missing = set(names.values())
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|", ignore_zeros=True, encoding="utf-8", bufsize=1 << 16) as packs:
        while member := packs.next():
            packs.members.clear()
            name = names.get(member.name)
            if name is not None and member.size == entries[name]["size"]:
                missing.discard(name)
                yield name, packs.extractfile(member)
    if missing:
        sys.exit("The backup lacks %d of its files, such as %r." % (len(missing), min(missing)))
