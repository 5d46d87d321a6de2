"""nestor's lines in /etc/hosts, and the copy from which nestor-hosts puts them back."""

from ansible.module_utils.node_change import rewrite, write_file
from ansible.module_utils.node_state import read

KEPT = "/etc/nestor/hosts"
REGISTRY_MARK = "# nestor: registry"


def hosts_changes(content):
    """The copy comes first, or a line that we remove would be put back."""
    lines = content.splitlines()
    kept = "".join(line + "\n" for line in lines if line.split()[1:] == ["cluster-api"] or line.endswith(REGISTRY_MARK))
    if kept != read(KEPT):
        yield KEPT, lambda: write_file(KEPT, kept)
    if content != read("/etc/hosts"):
        yield "/etc/hosts", lambda: rewrite("/etc/hosts", content)
