# After `supply` and `runtime`. The stamp says that the node has had all three.
- name: Enable the kubelet
  vars:
    node: "{{ ansible_facts.node }}"
  node_files:
    files:
      - { path: /etc/nestor/supply, content: "{{ supply.stamp }}\n" }
    remove: "{{ node.unpackaged }}"
    services:
      - name: kubelet
        start: "{{ node.member }}"
        restart: "{{ node.member and (upgrade is defined or node.unpackaged | length > 0) }}"
