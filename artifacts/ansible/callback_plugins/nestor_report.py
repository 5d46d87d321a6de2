"""Tells nestor what Ansible's exit code does not: which plays matched no host, and what failed where."""

import json
import os

from ansible import context
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "nestor_report"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self):
        super().__init__()
        self.path = os.environ.get("NESTOR_REPORT")
        self.disabled = not self.path
        self.parent = os.getppid()
        self.play = ""
        self.empty_plays = []
        self.failures = []

    def v2_playbook_on_play_start(self, play):
        self.play = play.get_name()

    def v2_playbook_on_task_start(self, task, is_conditional):
        # nestor was killed. Going on would race with the run that takes over.
        if os.getppid() != self.parent:
            os._exit(1)

    def v2_playbook_on_no_hosts_matched(self):
        self.empty_plays.append(self.play)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        if not ignore_errors:
            self.note_failure(result)

    def v2_runner_on_unreachable(self, result):
        self.note_failure(result)

    def note_failure(self, result):
        parts = [result.result.get(key) for key in ("msg", "stderr", "censored")]
        message = "\n".join(str(part) for part in parts if part)
        self.failures.append({"host": result.host.get_name(), "task": result.task.get_name(), "message": message})

    def v2_playbook_on_stats(self, stats):
        report = {
            "limited": bool(context.CLIARGS.get("subset")),
            "emptyPlays": self.empty_plays,
            "failures": self.failures,
            "changes": {host: stats.summarize(host)["changed"] for host in stats.processed},
            "stats": stats.custom,
        }
        with open(self.path, "w", encoding="utf-8") as file:
            json.dump(report, file)
