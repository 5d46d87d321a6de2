# Debian's unit starts only on bare metal.
- name: Watch the disks' health
  node_files:
    files:
      - path: /etc/smartd.conf
        content: "{{ lookup('template', 'smartd.conf.j2') }}"
        service: smartmontools
    services:
      - { name: smartmontools, start: "{{ not ansible_facts.node.virtual }}" }
