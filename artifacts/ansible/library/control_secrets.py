"""Reads what all control nodes must share: the CAs, the service account key, the encryption key, the audit policy."""

import glob
import os

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.node_state import read

SHARED = ("pki/ca.*", "pki/front-proxy-ca.*", "pki/sa.*", "pki/etcd/ca.*", "enc/*", "audit/*")


def main():
    module = AnsibleModule({}, supports_check_mode=True)
    paths = [path for pattern in SHARED for path in glob.glob("/etc/kubernetes/" + pattern) if os.path.isfile(path)]
    module.exit_json(changed=False, files={path: read(path) for path in paths})


if __name__ == "__main__":
    main()
