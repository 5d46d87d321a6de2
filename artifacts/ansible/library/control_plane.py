"""One `step` of work on this node's control plane.

stop     ends its containers, and the kubelet that would start them again. Other pods go on running.
restart  stops, then starts the kubelet.
renew    renews every certificate that kubeadm manages.
"""

import re
import time

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.membership import share_credentials
from ansible.module_utils.node_change import attempt, run
from ansible.module_utils.node_state import node_lock

CTR = ("ctr", "--namespace", "k8s.io")
API = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
# Each signal, and the seconds that it gets. An API server would wait a minute for its watches to end.
SIGNALS = (("SIGTERM", 3), ("SIGKILL", 30))


def running(module, names):
    label = 'labels."io.kubernetes.pod.namespace"=="kube-system",labels."io.kubernetes.container.name"=="%s"'
    listing = run(module, *CTR, "containers", "list", "--quiet", *(label % name for name in names))
    # ctr mixes its warnings in.
    containers = re.findall(r"(?m)^[0-9a-f]{64}$", listing)
    tasks = [line.split() for line in run(module, *CTR, "tasks", "list").splitlines()]
    return [task[0] for task in tasks if task and task[0] in containers and task[-1] != "STOPPED"]


def end(module, names):
    for signal, seconds in SIGNALS:
        deadline = time.monotonic() + seconds
        for container in running(module, names):
            attempt(*CTR, "tasks", "kill", "--signal", signal, container)
        while time.monotonic() < deadline:
            if not running(module, names):
                return
            time.sleep(0.2)
    module.fail_json(msg="The containers of %s do not end." % ", ".join(names))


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
