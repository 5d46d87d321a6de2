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
    - name: Take a snapshot of etcd
      ansible.builtin.command: /usr/local/sbin/etcd-snapshot before-upgrade
      changed_when: true
      when: inventory_hostname == snapshot_node | default('')
