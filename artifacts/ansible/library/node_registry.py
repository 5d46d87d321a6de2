"""Lets a node pull from `host` (name:port) over plain HTTP at `address`. An empty address takes that away."""

import os

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.hosts_file import REGISTRY_MARK, hosts_changes
from ansible.module_utils.node_change import apply_and_exit, remove, write_file
from ansible.module_utils.node_state import read


def hosts_with(name, address):
    """The first line that has a name wins, so ours goes before anyone else's."""
    lines = [line for line in read("/etc/hosts").splitlines() if not line.endswith(REGISTRY_MARK)]
    rivals = [index for index, line in enumerate(lines) if name in line.split("#")[0].split()]
    if address:
        lines.insert(min(rivals, default=len(lines)), "%s %s %s" % (address, name, REGISTRY_MARK))
    return "\n".join(lines) + "\n"


def changes(host, hosts_files, address):
    yield from hosts_changes(hosts_with(host.split(":")[0], address))
    server = 'server = "http://{0}"\n\n[host."http://{0}"]\n  capabilities = ["pull", "resolve", "push"]\n'.format(host)
    for path in hosts_files:
        if address and server != read(path):
            yield path, lambda path=path: write_file(path, server)
        if not address and os.path.isdir(os.path.dirname(path)):
            yield path, lambda path=path: remove(os.path.dirname(path))


def main():
    required = {"required": True}
    paths = {**required, "type": "list", "elements": "str"}
    module = AnsibleModule({"host": required, "hosts_files": paths, "address": required}, supports_check_mode=True)
    apply_and_exit(module, changes(**module.params))


if __name__ == "__main__":
    main()
