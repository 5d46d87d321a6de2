- name: Schedule snapshots of etcd, and the renewal of certificates
  hosts: control
  gather_facts: false
  become: true
  roles:
    - guard
    - role: node
      node_stage: Schedule the snapshots
      node_steps: "{{ snapshot_steps }}"
