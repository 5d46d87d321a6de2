# `nestor backup restore` gives `restored_files`, as node_files takes them.
- name: Put a backup's keys on a control node
  hosts: control
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Write the keys
      node_files:
        files: "{{ restored_files }}"
      no_log: true
