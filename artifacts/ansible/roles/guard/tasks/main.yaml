# The first role of every play. It leaves the node's state in `ansible_facts.node`.
- name: Guard
  tags: [always]
  any_errors_fatal: true
  block:
    - name: Check that the inventory is this stack's
      ansible.builtin.assert:
        quiet: true
        that:
          - lookup('env', 'EXPECTED_STACK_ID') != ''
          - target_kind | default('') == lookup('env', 'EXPECTED_TARGET_KIND')
          - stack_id | default('') == lookup('env', 'EXPECTED_STACK_ID')
        fail_msg: "Refused: this inventory is not that of the expected stack. Run the playbook with `nestor ansible`."
      run_once: true

    - name: Check the node's marker and write its audit log
      become: true
      node_guard:
