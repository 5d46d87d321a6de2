# nestor gives `schedule`: {wanted, files (by node), authorizedKey (only with new keys), marker}.
- name: Schedule backups on the control nodes
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Install restic
      node_packages:
        apt: "{{ supply.apt }}"
        names: "{{ ['restic'] + supply.packages.control }}"
      when: schedule.wanted and 'control' in group_names

    - name: Stop the timer
      ansible.builtin.command:
        cmd: systemctl disable --now nestor-backup.timer # noqa: command-instead-of-module
        removes: /etc/systemd/system/nestor-backup.timer
      when: not schedule.wanted or 'control' not in group_names

    - name: Let the control nodes ask for this node's volumes, and nothing else
      become: false
      ansible.builtin.lineinfile:
        path: ~/.ssh/authorized_keys
        search_string: "{{ schedule.marker }}"
        line: "{{ schedule.authorizedKey | default(omit) }}"
        state: "{{ 'present' if schedule.wanted else 'absent' }}"
        create: true
        mode: "0600"
      when: schedule.authorizedKey is defined or not schedule.wanted

    - name: Write the scripts, the settings and the timer
      node_files:
        files: "{{ schedule.files[inventory_hostname] }}"
        services: "{{ [{'name': 'nestor-backup.timer'}] if schedule.wanted and 'control' in group_names else [] }}"
      no_log: true
