- name: Reset nodes
  hosts: all:!control_host
  gather_facts: false
  become: true
  roles:
    - guard
    - reset
