"""Runs change-node.sh, which checks the node's marker and writes its audit log, and returns `ansible_facts.node`.

It is no module, since packing and starting one takes longer than the work.
"""

import json
import os
import pathlib
import re
import shlex
from typing import Any

from ansible.plugins.action import ActionBase

ANSIBLE_FOLDER = pathlib.Path(__file__).parents[1]


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        marker = os.environ["NESTOR_MARKER"]
        fields = {"playbook": os.environ["NESTOR_PLAYBOOK"], "operator": os.environ["NESTOR_OPERATOR"]}
        entry = " ".join("%s=%s" % (key, "_".join(value.split())) for key, value in fields.items())
        script = re.sub(r"(?m)^#.*\n", "", (ANSIBLE_FOLDER.parent / "change-node.sh").read_text())
        # Each module then takes the lock for itself.
        guard = ["sh", "-c", script, "change-node", "--shared", marker, marker, "" if self._task.check_mode else entry]
        reader = (ANSIBLE_FOLDER / "module_utils" / "node_state.py").read_bytes()
        result = self._low_level_execute_command(shlex.join([*guard, "/usr/bin/python3", "-IS", "-"]), in_data=reader)
        if result["rc"] != 0:
            return {"failed": True, "msg": result["stderr"].strip() or result["stdout"].strip()}
        return {"changed": False, "ansible_facts": {"node": json.loads(result["stdout_lines"][-1])}}
