# nestor runs it where a phase builds images, on the nodes that restrict user namespaces, as Ubuntu does from 24.04.
- name: Let rootless BuildKit make user namespaces
  hosts: cloud
  gather_facts: false
  become: true
  vars:
    settings_file: /etc/sysctl.d/99-nestor-builds.conf
  roles:
    - guard
  tasks:
    - name: Write the setting
      node_files:
        files:
          - path: "{{ settings_file }}"
            content: "# Written by nestor, for rootless BuildKit.\nkernel.apparmor_restrict_unprivileged_userns = 0\n"

    - name: Put it in force
      ansible.builtin.command: sysctl --load={{ settings_file }}
      changed_when: true
