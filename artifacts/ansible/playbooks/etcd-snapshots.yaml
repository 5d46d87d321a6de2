- name: Schedule snapshots of etcd
  hosts: control
  gather_facts: false
  become: true
  roles:
    - guard
    - etcd_snapshots
