"""Has containerd pull `images` all at once, where kubeadm and the kubelet would pull them one by one, and later.

With `control_plane`, a version, those that kubeadm lists come too. This only gains time: whoever needs an image that
failed here pulls it again, and reports why it can't.
"""

import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ansible.module_utils.node_state import is_member, output

ARGUMENTS = {"images": {"type": "list", "elements": "str", "default": []}, "control_plane": {"default": ""}}
# Only the CRI knows the site's mirrors, logins and proxy, and a node may have no crictl.
PULL = (
    *("curl", "--disable", "--silent", "--noproxy", "*", "--max-time", "300", "--http2-prior-knowledge"),
    *("--unix-socket", "/run/containerd/containerd.sock", "--header", "content-type: application/grpc"),
    *("--data-binary", "@-", "http://localhost/runtime.v1.ImageService/PullImage"),
)


def first_field(value: bytes) -> bytes:
    """In protobuf. One byte holds the length, since the names are nestor's and kubeadm's own, and short."""
    return b"\n" + struct.pack("B", len(value)) + value


def pull(image: str) -> None:
    request = first_field(first_field(image.encode()))
    subprocess.run(PULL, input=struct.pack(">BI", 0, len(request)) + request, capture_output=True, check=False)


def take(module: Any, _lock: int) -> dict[str, bool]:
    if module.check_mode or is_member():
        return {"changed": False}
    version = module.params["control_plane"]
    listed = output("kubeadm", "config", "images", "list", "--kubernetes-version", version).split() if version else []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(pull, dict.fromkeys(listed + module.params["images"])))
    return {"changed": False}
