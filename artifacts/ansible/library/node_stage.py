"""Takes a list of steps in order, in one process and under one hold of the node's lock. The first failure ends it.

steps: [{name, KIND: arguments}]. Each kind is described in its module_utils/step_KIND.py.
"""

from typing import Any

from ansible.module_utils import step_command, step_files, step_host, step_member, step_packages, step_probe, step_pull
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_state import node_lock

KINDS = {
    "command": step_command,
    "files": step_files,
    "host": step_host,
    "member": step_member,
    "packages": step_packages,
    "probe": step_probe,
    "pull": step_pull,
}


class Step:
    """What a step uses of AnsibleModule, with its own arguments."""

    def __init__(self, module: AnsibleModule, name: str, params: dict[str, Any]) -> None:
        self.module, self.name, self.params, self.check_mode = module, name, params, module.check_mode

    def fail_json(self, msg: str) -> None:
        self.module.fail_json(msg="%s: %s" % (self.name, msg))


def main() -> None:
    kinds = {kind: {"type": "dict", "options": code.ARGUMENTS} for kind, code in KINDS.items()}
    steps = {"type": "list", "elements": "dict", "required": True, "options": {"name": {"required": True}, **kinds}}
    module = AnsibleModule({"steps": steps}, supports_check_mode=True)
    done = []
    with node_lock() as lock:
        for step in module.params["steps"]:
            [kind] = [kind for kind in KINDS if step[kind] is not None]
            if KINDS[kind].take(Step(module, step["name"], step[kind]), lock)["changed"]:
                done.append(step["name"])
    module.exit_json(changed=bool(done), done=done)


if __name__ == "__main__":
    main()
