- name: Prepare the nodes
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - host
    - runtime
    - kubernetes
    - images
    - role: balancer
      when: "'control' in group_names"
