"""Makes passwords expire after `days`, but for root's and the SSH user's: an expired one also bars login by key."""

import os

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_change import run
from ansible.module_utils.node_state import read


def main():
    module = AnsibleModule({"days": {"type": "int", "required": True}}, supports_check_mode=True)
    days, spared = str(module.params["days"]), ("root", os.environ.get("SUDO_USER"))
    rows = [line.split(":") for line in read("/etc/shadow").splitlines() if line]
    names = [row[0] for row in rows if row[1].startswith("$") and row[4] != days and row[0] not in spared]
    for name in [] if module.check_mode else names:
        run(module, "chage", "--maxdays", days, name)
    module.exit_json(changed=bool(names), accounts=names)


if __name__ == "__main__":
    main()
