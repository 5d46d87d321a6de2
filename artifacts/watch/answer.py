#!/usr/bin/python3 -I
"""All that the watch's SSH key can run. Its argument names one of the commands that `nestor status` runs on this node."""

import json
import subprocess
import sys

COMMANDS = "/etc/nestor-watch/commands.json"
NOT_LISTED = 97
TIMED_OUT = 124
SECONDS = 50


def main(name: str) -> int:
    try:
        with open(COMMANDS, encoding="utf-8") as file:
            command = json.load(file)[name]
    except (FileNotFoundError, KeyError):
        return NOT_LISTED
    try:
        return subprocess.run(command["argv"], input=command.get("input", "").encode(), timeout=SECONDS, check=False).returncode
    except subprocess.TimeoutExpired:
        return TIMED_OUT
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
