"""Writes a batch of files, and puts them in force at once.

files:    [{path, content | absent, mode, service}]. A change restarts that file's `service`.
remove:   paths that must be absent.
services: [{name, start, enable, reload, restart}]. `start` and `enable` default to true; `reload` stands in for a
          restart; `restart` forces one.

A restart is owed on disk before its file is written, so a run that stops halfway is made up for by the next.
"""

import os

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_change import run, write_file
from ansible.module_utils.node_state import UNAPPLIED, node_lock, output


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
        os.remove(path)
    else:
        write_file(path, file["content"], mode_of(file))


def steps_for(service):
    name = service["name"]
    shown = output("systemctl", "show", "--property=ActiveState,UnitFileState", name)
    unit = dict(line.split("=", 1) for line in shown.splitlines())
    active = unit["ActiveState"] in ("active", "activating")
    owed = service["restart"] or os.path.exists(os.path.join(UNAPPLIED, name))
    steps = []
    if service["enable"] and unit["UnitFileState"] not in ("enabled", "static"):
        steps.append("enable")
    if active and owed:
        steps.append("reload" if service["reload"] else "restart")
    elif service["start"] and not active:
        steps.append("restart")
    return steps


def apply(module):
    unwanted = [{"path": path, "absent": True, "service": None} for path in module.params["remove"]]
    outdated = [file for file in module.params["files"] + unwanted if not is_current(file)]
    done = [file["path"] for file in outdated]
    if not module.check_mode:
        for file in outdated:
            put(file)
        if any(path.startswith("/etc/systemd/") for path in done):
            run(module, "systemctl", "daemon-reload")
    for service in module.params["services"]:
        steps = steps_for(service)
        done += ["%s %s" % (step, service["name"]) for step in steps]
        if module.check_mode:
            continue
        for step in steps:
            run(module, "systemctl", step, service["name"], journal=service["name"])
        if os.path.exists(os.path.join(UNAPPLIED, service["name"])):
            os.remove(os.path.join(UNAPPLIED, service["name"]))
    return done


def main():
    def flag(default):
        return {"type": "bool", "default": default}

    def rows(**options):
        return {"type": "list", "elements": "dict", "default": [], "options": options}

    files = rows(
        path={"required": True}, content={"default": ""}, absent=flag(False), mode={"default": "0644"}, service={}
    )
    services = rows(
        name={"required": True}, start=flag(True), enable=flag(True), reload=flag(False), restart=flag(False)
    )
    remove = {"type": "list", "elements": "str", "default": []}
    module = AnsibleModule({"files": files, "remove": remove, "services": services}, supports_check_mode=True)
    with node_lock():
        done = apply(module)
    module.exit_json(changed=bool(done), done=done)


if __name__ == "__main__":
    main()
