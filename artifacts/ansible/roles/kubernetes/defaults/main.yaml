# What to install at `node_version`. A member's programs change only in an upgrade, which names them.
kubernetes_programs: "{{ [] if ansible_facts.node.member else ['kubeadm', 'kubelet', 'kubectl'] }}"
