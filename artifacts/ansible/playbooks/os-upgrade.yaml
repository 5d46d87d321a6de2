# nestor then drains each node that is due, one at a time, and runs os-upgrade-node on it.
- name: Look for upgrades of Debian
  hosts: cloud
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - guard
    - role: node
      node_stage: Schedule the snapshots
      node_steps: "{{ snapshot_steps }}"
      when: "'control' in group_names"
  vars:
    due: "{{ upgrades.pending or reboot.owed }}"
  tasks:
    - name: Ask what an upgrade would install
      node_packages: { apt: "{{ supply.apt }}", step: plan-upgrade }
      register: upgrades

    - name: Look for a reboot that is still owed
      reboot_owed: { container: "{{ ansible_facts.node.container }}" }
      register: reboot

    - name: Take a snapshot of etcd
      ansible.builtin.command: /usr/local/sbin/etcd-snapshot before-os-upgrade
      changed_when: true
      when: due and 'control' in group_names

    - name: Note the nodes to upgrade
      ansible.builtin.debug: { msg: "{{ inventory_hostname }} has upgrades, or owes a reboot" }
      changed_when: true
      when: due

    - name: Tell nestor
      ansible.builtin.set_stats: { per_host: true, data: { due: "{{ due }}" } }
      when: not ansible_check_mode
