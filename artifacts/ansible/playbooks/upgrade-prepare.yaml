- name: Get ready for an upgrade
  hosts: cloud
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - guard
    # No node is drained until every node has the new packages at hand.
    - role: node
      node_stage: Download the packages
      node_steps: "{{ supply_steps }}"
      supply_step: download
      node_version: "{{ nestor.version }}"
  tasks:
    - name: Refuse cgroup v1, on which the new kubelet would not start
      ansible.builtin.fail:
        msg: >-
          {{ inventory_hostname }} has cgroup v1, and from Kubernetes 1.35 the kubelet does not start on it. No node was upgraded.
          Boot it with systemd.unified_cgroup_hierarchy=1. Or put the former version back in the topology, set
          kubernetes.kubelet.failCgroupV1 to false, and run `nestor up` before you raise it again.
      when:
        - ansible_facts.node.member and ansible_facts.node.cgroupV1
        - nestor.version is version('1.35', '>=')
        - "'failCgroupV1: false' not in ansible_facts.node.tuned.kubelet"

    - name: Take a snapshot of etcd
      ansible.builtin.command: /usr/local/sbin/etcd-snapshot before-upgrade
      changed_when: true
      when: inventory_hostname == snapshot_node | default('')
