- name: Install Debian's security updates every day
  node_files:
    files:
      - path: /etc/apt/apt.conf.d/52nestor-upgrades
        content: "{{ lookup('template', 'upgrades.conf.j2') }}"
      - path: /etc/systemd/system/apt-daily-upgrade.timer.d/nestor.conf
        content: "{{ lookup('template', 'apt-daily-upgrade.conf.j2') }}"
    services:
      - name: unattended-upgrades

- name: Age passwords
  when: hardening.passwordMaxDays is defined
  block:
    - name: Of new accounts
      ansible.builtin.lineinfile:
        path: /etc/login.defs
        regexp: ^PASS_MAX_DAYS\s
        line: PASS_MAX_DAYS {{ hardening.passwordMaxDays }}

    - name: Of those that exist
      password_ageing:
        days: "{{ hardening.passwordMaxDays }}"
