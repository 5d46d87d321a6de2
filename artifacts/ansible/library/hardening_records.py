"""Keeps what a host was before each hardening tag, and puts that back when the tag is no longer among `measures`.

measures: {tag: {service, paths}}. Packages stay installed.
"""

import glob
import json
import os

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_change import remove, run, write_file
from ansible.module_utils.node_state import HARDENING_RECORDS, node_lock, output, read


def service_entry(name):
    if not name:
        return None
    is_enabled, is_active = (output("systemctl", question, name).strip() for question in ("is-enabled", "is-active"))
    return {"name": name, "enabled": is_enabled == "enabled", "active": is_active == "active"}


def file_entry(path):
    return {"content": read(path), "mode": os.stat(path).st_mode & 0o7777} if os.path.exists(path) else None


def remember(module, record, measure):
    before = read(record)
    entry = json.loads(before) if before else {"format": 1, "service": service_entry(measure.get("service")), "files": {}}
    for path in measure["paths"] if module.params["with_files"] else []:
        entry["files"].setdefault(path, file_entry(path))
    changed = json.dumps(entry) != before
    if changed and not module.check_mode:
        write_file(record, json.dumps(entry), 0o600)
    return changed


def put_back(module, record):
    entry = json.loads(read(record))
    service = entry["service"]
    # An installation that failed left no unit.
    exists = service and output("systemctl", "show", "--value", "--property=LoadState", service["name"]).strip() == "loaded"
    if exists:
        run(module, "systemctl", "stop", service["name"])
    for path, file in entry["files"].items():
        if file:
            write_file(path, file["content"], file["mode"])
        else:
            remove(path)
    if any(path.startswith("/etc/systemd/") for path in entry["files"]):
        run(module, "systemctl", "daemon-reload")
    if exists and not service["enabled"]:
        run(module, "systemctl", "disable", service["name"])
    if exists and service["active"]:
        run(module, "systemctl", "start", service["name"], journal=service["name"])
    remove(record)


def main():
    module = AnsibleModule(
        {"measures": {"type": "dict", "required": True}, "with_files": {"type": "bool", "default": True}},
        supports_check_mode=True,
    )
    wanted = {"%s/%s.json" % (HARDENING_RECORDS, tag): measure for tag, measure in module.params["measures"].items()}
    with node_lock():
        gone = [record for record in sorted(glob.glob(HARDENING_RECORDS + "/*.json")) if record not in wanted]
        for record in [] if module.check_mode else gone:
            put_back(module, record)
        noted = [remember(module, record, measure) for record, measure in wanted.items()]
    module.exit_json(changed=bool(gone) or any(noted), taken_off=gone)


if __name__ == "__main__":
    main()
