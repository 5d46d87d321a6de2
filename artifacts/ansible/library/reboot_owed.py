"""Says, as `owed`, whether the node needs a reboot. Read-only."""

import glob
import os
import re

from ansible.module_utils.basic import AnsibleModule


def version_of(kernel):
    """The numbers before the flavour: 6.12.48+deb13-cloud-amd64 gives [6, 12, 48, 13]."""
    return [int(number) for number in re.findall(r"\d+", re.sub(r"-[a-z].*", "", kernel))]


def runs_another_kernel():
    installed = [version_of(image.removeprefix("/boot/vmlinuz-")) for image in glob.glob("/boot/vmlinuz-*")]
    return bool(installed) and max(installed) != version_of(os.uname().release)


def main():
    module = AnsibleModule({"container": {"type": "bool", "required": True}}, supports_check_mode=True)
    # For a kernel, only unattended-upgrades' hook writes the flag.
    wanted = runs_another_kernel() or os.path.exists("/run/reboot-required")
    # A container runs its host's kernel, and a reboot would only power it off.
    module.exit_json(changed=False, owed=wanted and not module.params["container"])


if __name__ == "__main__":
    main()
