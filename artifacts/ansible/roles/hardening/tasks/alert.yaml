- name: Send the node's mail through the relay
  vars:
    login: "{{ hardening.relay.host }} {{ hardening.relay.login }}\n"
    alias: "{{ 'root ' ~ hardening.rootMail if hardening.rootMail is defined else '' }}\n"
  node_files:
    files:
      - { path: /etc/postfix/main.cf, content: "{{ lookup('template', 'main.cf.j2') }}", service: postfix }
      - { path: /etc/postfix/root_alias, content: "{{ alias }}", service: postfix }
      - path: /etc/postfix/relay_login
        content: "{{ login }}"
        absent: "{{ hardening.relay.login == '' }}"
        mode: "0600"
        service: postfix
    services:
      - name: postfix
