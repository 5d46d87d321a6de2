# Debian's unit starts only on bare metal.
- name: Watch the disks' health
  node_files:
    files:
      - path: /etc/smartd.conf
        content: "{{ lookup('file', 'smartd.conf', rstrip=false) }}"
        service: smartmontools
    services:
      - { name: smartmontools, start: "{{ not ansible_facts.node.virtual }}" }
