# `nestor up` gives `hardening` (model/cluster/hardening.ts). A tag that was applied and is no longer in it is taken off.
- name: Harden the hosts
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - hardening
