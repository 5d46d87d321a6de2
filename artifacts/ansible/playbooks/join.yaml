# `nestor up` gives `unprepared`, the newcomers that it has not prepared yet.
- name: Join nodes to the cluster
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Read the control plane's keys from a member
      control_secrets:
      delegate_to: "{{ kubeadm.donor | default(inventory_hostname) }}"
      register: member_shared
      no_log: true
      when: kubeadm.donor is defined

    - name: Join
      ansible.builtin.import_role: { name: node }
      vars:
        node_stage: Run kubeadm join
        node_steps: >-
          {{ (prepare_steps + [member_pull] if inventory_hostname in unprepared | default([]) else []) + member_steps }}
        member_action: join
