"""A task that is one `files` step: see module_utils/step_files.py."""

from ansible.module_utils import step_files
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_state import node_lock

if __name__ == "__main__":
    module = AnsibleModule(step_files.ARGUMENTS, supports_check_mode=True)
    with node_lock() as lock:
        module.exit_json(**step_files.take(module, lock))
