"""The containers of this node's control plane, as containerd has them."""

import json
import re
import time

from ansible.module_utils.node_change import attempt, run

CTR = ("ctr", "--namespace", "k8s.io")
# Each signal, and the seconds that it gets. An API server would wait a minute for its watches to end.
SIGNALS = (("SIGTERM", 3), ("SIGKILL", 30))


def containers(module, names):
    """Those that have ended too, until the kubelet clears them."""
    label = 'labels."io.kubernetes.pod.namespace"=="kube-system",labels."io.kubernetes.container.name"=="%s"'
    listing = run(module, *CTR, "containers", "list", "--quiet", *(label % name for name in names))
    # ctr mixes its warnings in.
    return re.findall(r"(?m)^[0-9a-f]{64}$", listing)


def running(module, names):
    known = containers(module, names)
    tasks = [line.split() for line in run(module, *CTR, "tasks", "list").splitlines()]
    return [task[0] for task in tasks if task and task[0] in known and task[-1] != "STOPPED"]


def pod_of(container):
    """The pod's uid, which changes with its manifest."""
    found = re.search(r'"io.kubernetes.pod.uid": ("\w+")', attempt(*CTR, "containers", "info", container).stdout)
    return json.loads(found.group(1)) if found else ""


def end(module, names, only=None):
    """With `only`, spares the containers that the kubelet starts in their place."""

    def left():
        return [container for container in running(module, names) if only is None or container in only]

    for signal, seconds in SIGNALS:
        deadline = time.monotonic() + seconds
        for container in left():
            attempt(*CTR, "tasks", "kill", "--signal", signal, container)
        while time.monotonic() < deadline:
            if not left():
                return
            time.sleep(0.2)
    module.fail_json(msg="The containers of %s do not end." % ", ".join(names))
