# `nestor up` gives `stopped_services`: for each member, [{name}] of the services that should run and don't.
- name: Start stopped services
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Start them
      node_files:
        services: "{{ stopped_services[inventory_hostname] | default([]) }}"
