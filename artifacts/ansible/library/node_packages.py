"""A task that is one `packages` step: see module_utils/step_packages.py."""

from ansible.module_utils import step_packages
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_state import node_lock

if __name__ == "__main__":
    module = AnsibleModule(step_packages.ARGUMENTS, supports_check_mode=True)
    with node_lock() as lock:
        module.exit_json(**step_packages.take(module, lock))
