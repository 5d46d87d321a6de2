"""What the modules that change a node share."""

import contextlib
import os
import shutil
import subprocess

from ansible.module_utils.node_state import node_lock, output


def flag(default: bool) -> dict[str, object]:
    return {"type": "bool", "default": default}


def rows(**options: dict[str, object]) -> dict[str, object]:
    """An argument that is a list of dictionaries."""
    return {"type": "list", "elements": "dict", "default": [], "options": options}


def write_file(path, content, mode=0o644):
    """Readers see the old content or the new, never a part."""
    os.makedirs(os.path.dirname(path), mode=0o755 if mode & 0o004 else 0o700, exist_ok=True)
    draft = os.path.join(os.path.dirname(path), ".%s.draft" % os.path.basename(path))
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:
        file.write(content)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    os.replace(draft, path)


def rewrite(path, content):
    """For files that may be mount points, such as /etc/hosts, and so can't be replaced."""
    with open(path, "w", encoding="utf-8") as file:
        file.write(content)


def remove(path):
    """Removes a file or a folder. A folder that is a mount point is emptied."""
    if os.path.isdir(path) and not os.path.islink(path):
        for entry in os.listdir(path):
            child = os.path.join(path, entry)
            if os.path.isdir(child) and not os.path.islink(child):
                shutil.rmtree(child)
            else:
                os.remove(child)
        with contextlib.suppress(OSError):
            os.rmdir(path)
    elif os.path.lexists(path):
        os.remove(path)


def attempt(*argv, lock=None):
    """A program that is given the node's lock keeps it even if this module is killed."""
    return subprocess.run(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        pass_fds=() if lock is None else (lock,),
        check=False,
    )


def describe_failure(result, journal=None):
    lines = ["`%s` failed:" % " ".join(result.args), *result.stdout.splitlines()[-20:]]
    if journal:
        tail = output("journalctl", "-u", journal, "-n", "30", "-o", "cat", "-q").splitlines()
        lines += ["Last lines of %s:" % journal, *(line[:240] for line in tail)]
    return "\n".join(lines)


def run(module, *argv, journal=None, lock=None):
    result = attempt(*argv, lock=lock)
    if result.returncode != 0:
        module.fail_json(msg=describe_failure(result, journal))
    return result.stdout


def apply_all(module, changes):
    """`changes` is a generator of (what, how). Each is applied before the next is asked for."""
    done = []
    for what, apply in changes:
        done.append(what)
        if not module.check_mode:
            apply()
    return {"changed": bool(done), "done": done}


def apply_and_exit(module, changes):
    with node_lock():
        module.exit_json(**apply_all(module, changes))
