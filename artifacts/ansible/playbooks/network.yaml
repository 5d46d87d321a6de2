- name: Set up the pod network
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - network
