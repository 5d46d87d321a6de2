# `nestor up` runs this on one node at a time, with `setting`: the module's arguments.
- name: Apply a setting of the control plane or the kubelet
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Apply it
      cluster_setting:
        program: "{{ setting.program | default(omit) }}"
        address: "{{ setting.address | default(omit) }}"
        config: "{{ setting.config | default(omit) }}"
        files: "{{ setting.files | default(omit) }}"
        owned: "{{ setting.owned | default(omit) }}"
        flags: "{{ setting.flags | default(omit) }}"
        hand_over: "{{ setting.hand_over | default(omit) }}"
        lastApplied: "{{ setting.lastApplied | default(omit) }}"
        hash: "{{ setting.hash | default(omit) }}"
