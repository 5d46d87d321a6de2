- name: Take a snapshot of etcd
  hosts: control
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - guard
    - etcd_snapshots
  tasks:
    - name: Look for upgrades
      ansible.builtin.import_role: { name: os_upgrade, tasks_from: pending }

    - name: Take it
      ansible.builtin.command: /usr/local/sbin/etcd-snapshot before-os-upgrade
      changed_when: true
      when: os_upgrade_pending

# `cloud` lists the control nodes first. A node that fails stops the roll, so at most one is ever out.
- name: Upgrade Debian, one node at a time
  hosts: cloud
  gather_facts: false
  become: true
  serial: 1
  any_errors_fatal: true
  roles:
    - guard
    - os_upgrade
