- name: Get ready for an upgrade
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    # kube-proxy moves to the new version on every node at once.
    - role: images
      node_version: "{{ nestor.version }}"
  tasks:
    - name: Take a snapshot of etcd
      ansible.builtin.command: /usr/local/sbin/etcd-snapshot before-upgrade
      changed_when: true
      when: inventory_hostname == snapshot_node | default('')
