# nestor gives `schedule`: {nodes: {name: {files, services, stopped}}, packages, marker, authorizedKey}.
# With no key, the schedule is removed.
- name: Schedule backups on the control nodes
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Install what the timers run
      node_packages:
        apt: "{{ supply.apt }}"
        names: "{{ schedule.packages + supply.packages.control }}"
      when: schedule.authorizedKey is defined and 'control' in group_names

    - name: Stop the timers that the node should not have
      ansible.builtin.command:
        cmd: systemctl disable --now {{ item }} # noqa: command-instead-of-module
        removes: /etc/systemd/system/{{ item }}
      loop: "{{ schedule.nodes[inventory_hostname].stopped }}"

    - name: Let the control nodes ask for this node's volumes and give it copies, and nothing else
      become: false
      ansible.builtin.lineinfile:
        path: ~/.ssh/authorized_keys
        search_string: "{{ schedule.marker }}"
        line: "{{ schedule.authorizedKey | default(omit) }}"
        state: "{{ 'present' if schedule.authorizedKey is defined else 'absent' }}"
        create: true
        mode: "0600"

    - name: Write the scripts, the settings and the timers
      node_files:
        files: "{{ schedule.nodes[inventory_hostname].files }}"
        services: "{{ schedule.nodes[inventory_hostname].services }}"
      no_log: true
