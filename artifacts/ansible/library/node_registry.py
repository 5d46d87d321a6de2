"""Lets a node pull from `host` (name:port) over plain HTTP at `address`. An empty address takes that away."""

import os
import re

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.hosts_file import REGISTRY_MARK, hosts_changes
from ansible.module_utils.node_change import apply_and_exit, remove, write_file
from ansible.module_utils.node_state import output, read


def hosts_with(name, address):
    """The first line that has a name wins, so ours goes before anyone else's."""
    lines = [line for line in read("/etc/hosts").splitlines() if not line.endswith(REGISTRY_MARK)]
    rivals = [index for index, line in enumerate(lines) if name in line.split("#")[0].split()]
    if address:
        lines.insert(min(rivals, default=len(lines)), "%s %s %s" % (address, name, REGISTRY_MARK))
    return "\n".join(lines) + "\n"


def require_containerd_to_read(module, folder):
    settings = output("containerd", "config", "dump")
    if folder not in settings or re.search(r"use_local_image_pull = false", settings):
        module.fail_json(
            msg="containerd would pass over %s and try HTTPS. In /etc/containerd/config.toml, set config_path to that "
            "folder and, from containerd 2.1, use_local_image_pull to true. Then restart containerd." % folder
        )


def changes(host, hosts_file, address):
    yield from hosts_changes(hosts_with(host.split(":")[0], address))
    server = 'server = "http://{0}"\n\n[host."http://{0}"]\n  capabilities = ["pull", "resolve", "push"]\n'.format(host)
    if address and server != read(hosts_file):
        yield hosts_file, lambda: write_file(hosts_file, server)
    if not address and os.path.isdir(os.path.dirname(hosts_file)):
        yield hosts_file, lambda: remove(os.path.dirname(hosts_file))


def main():
    required = {"required": True}
    module = AnsibleModule({"host": required, "hosts_file": required, "address": required}, supports_check_mode=True)
    if module.params["address"]:
        require_containerd_to_read(module, os.path.dirname(os.path.dirname(module.params["hosts_file"])))
    apply_and_exit(module, changes(**module.params))


if __name__ == "__main__":
    main()
