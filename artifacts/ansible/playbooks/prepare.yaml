- name: Prepare the nodes
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - supply
    - role: host
      tags: [host]
    - runtime
    - kubernetes
    - role: balancer
      tags: [balancer]
      when: "'control' in group_names"
