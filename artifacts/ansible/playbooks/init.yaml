- name: Create the cluster on its first control node
  hosts: control
  gather_facts: false
  become: true
  roles:
    - guard
    - supply
    - host
    - runtime
    - kubernetes
    - balancer
    - role: member
      member_action: init
    - etcd_snapshots
