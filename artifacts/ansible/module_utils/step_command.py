"""Runs the program in `argv`, unless a file matches the pattern `creates`."""

import glob
from typing import Any

from ansible.module_utils.node_change import run

ARGUMENTS = {"argv": {"type": "list", "elements": "str", "required": True}, "creates": {"default": ""}}


def take(module: Any, lock: int) -> dict[str, bool]:
    is_due = not glob.glob(module.params["creates"])
    if is_due and not module.check_mode:
        run(module, *module.params["argv"], lock=lock)
    return {"changed": is_due}
