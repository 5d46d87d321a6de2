"""Turns ufw on with `rules`, each as `ufw show added` prints it. Rules that nestor did not add stay.

Before any change it sets a timer, `undo_unit`, that turns the firewall off again. nestor cancels it once it has logged
in anew, so a rule that shuts the operator out does not last.
"""

import os
import re

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_change import attempt, run
from ansible.module_utils.node_state import node_lock, read

OURS = re.compile(r"^ufw (.*) comment 'nestor'$", re.MULTILINE)
# Pods' traffic is routed, and is for network policies to filter.
POLICIES = (("INPUT", "DROP", "default deny incoming"), ("FORWARD", "ACCEPT", "default allow routed"))
UNDO_SECONDS = 120


def commands(module):
    wanted, present = module.params["rules"], OURS.findall(run(module, "ufw", "show", "added"))
    for rule in wanted:
        if rule not in present:
            # The first match wins, so what is allowed goes before what is limited.
            yield "%s%s comment nestor" % ("prepend " if rule.startswith("allow") else "", rule)
    for rule in present:
        if rule not in wanted:
            yield "delete " + rule
    for chain, policy, command in POLICIES:
        if 'DEFAULT_%s_POLICY="%s"' % (chain, policy) not in read("/etc/default/ufw"):
            yield command
    if "Status: active" not in run(module, "ufw", "status"):
        yield "--force enable"


def main():
    module = AnsibleModule(
        {"rules": {"type": "list", "elements": "str", "required": True}, "undo_unit": {"required": True}},
        supports_check_mode=True,
    )
    # ufw translates what it prints.
    os.environ.update(LC_ALL="C", LANGUAGE="C")
    with node_lock():
        pending = list(commands(module))
        if pending and not module.check_mode:
            unit = module.params["undo_unit"]
            attempt("systemctl", "stop", unit + ".timer")
            timer = ("--collect", "--unit=" + unit, "--on-active=%d" % UNDO_SECONDS)
            run(module, "systemd-run", *timer, "ufw", "disable")
            for command in pending:
                run(module, "ufw", *command.split())
    module.exit_json(changed=bool(pending), done=pending)


if __name__ == "__main__":
    main()
