"""One `step` of work on this node's control plane.

stop     ends its containers, and the kubelet that would start them again. Other pods go on running.
restart  stops, then starts the kubelet.
renew    renews every certificate that kubeadm manages.
"""

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.membership import share_credentials
from ansible.module_utils.node_change import run
from ansible.module_utils.node_state import node_lock
from ansible.module_utils.static_pods import end

API = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


def stop(module):
    run(module, "systemctl", "stop", "kubelet")
    end(module, API)
    end(module, ["etcd"])


def restart(module):
    try:
        stop(module)
    finally:
        run(module, "systemctl", "start", "kubelet", journal="kubelet")


def renew(module):
    run(module, "kubeadm", "certs", "renew", "all")
    share_credentials()


def main():
    steps = {"stop": stop, "restart": restart, "renew": renew}
    module = AnsibleModule({"step": {"choices": list(steps), "required": True}}, supports_check_mode=True)
    if not module.check_mode:
        with node_lock():
            steps[module.params["step"]](module)
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
