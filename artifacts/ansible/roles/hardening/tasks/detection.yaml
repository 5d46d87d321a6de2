- name: Ban addresses that keep failing to log in
  node_files:
    files:
      - path: /etc/fail2ban/jail.d/nestor.local
        content: "{{ lookup('template', 'jail.local.j2') }}"
        service: fail2ban
    services:
      - name: fail2ban
