"""Writes a batch of files, and puts them in force at once.

files:    [{path, content | absent, mode, service}]. A change restarts that file's `service`.
remove:   paths that must be absent.
services: [{name, start, enable, reload, restart}]. `start` and `enable` default to true; `reload` stands in for a
          restart; `restart` forces one.

A restart is owed on disk before its file is written, so a run that stops halfway is made up for by the next.
"""

import os

from ansible.module_utils.node_change import flag, remove, rows, run, write_file
from ansible.module_utils.node_state import UNAPPLIED, output

ARGUMENTS = {
    "files": rows(path={"required": True}, content={"default": ""}, absent=flag(False), mode={"default": "0644"}, service={}),
    "remove": {"type": "list", "elements": "str", "default": []},
    "services": rows(name={"required": True}, start=flag(True), enable=flag(True), reload=flag(False), restart=flag(False)),
}


def mode_of(file):
    return int(file["mode"], 8)


def is_current(file):
    path = file["path"]
    if file["absent"]:
        return not os.path.lexists(path)
    if not os.path.isfile(path) or os.stat(path).st_mode & 0o7777 != mode_of(file):
        return False
    with open(path, "rb") as present:
        return present.read() == file["content"].encode()


def put(file):
    path = file["path"]
    if file["service"]:
        write_file(os.path.join(UNAPPLIED, file["service"]), "")
    if file["absent"]:
        remove(path)
    else:
        write_file(path, file["content"], mode_of(file))


def is_enabled(name):
    return output("systemctl", "is-enabled", name).strip() in ("enabled", "static")


def verb_for(service):
    name = service["name"]
    active = output("systemctl", "is-active", name).strip() in ("active", "activating")
    if active and (service["restart"] or os.path.exists(os.path.join(UNAPPLIED, name))):
        return "reload" if service["reload"] else "restart"
    return "restart" if service["start"] and not active else None


def take(module, _lock):
    services = module.params["services"]
    unwanted = [{"path": path, "absent": True, "service": None} for path in module.params["remove"]]
    outdated = [file for file in module.params["files"] + unwanted if not is_current(file)]
    done = [file["path"] for file in outdated]
    for file in [] if module.check_mode else outdated:
        put(file)
    disabled = [service["name"] for service in services if service["enable"] and not is_enabled(service["name"])]
    if not module.check_mode:
        # A reload takes a quarter of a second, so one serves the whole batch.
        if disabled:
            run(module, "systemctl", "enable", "--no-reload", *disabled)
        if disabled or any(path.startswith("/etc/systemd/") for path in done):
            run(module, "systemctl", "daemon-reload")
    done += ["enable " + name for name in disabled]
    for service in services:
        name, verb = service["name"], verb_for(service)
        if verb:
            done.append("%s %s" % (verb, name))
        if module.check_mode:
            continue
        if verb:
            run(module, "systemctl", verb, name, journal=name)
        remove(os.path.join(UNAPPLIED, name))
    return {"changed": bool(done), "done": done}
