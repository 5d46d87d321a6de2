- name: Join prepared nodes to the cluster
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - role: member
      member_action: join
    - role: etcd_snapshots
      when: "'control' in group_names"
