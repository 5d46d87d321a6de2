- name: Record changes to accounts, privileges and Kubernetes' own files
  vars:
    # The kernel has one audit log, and it belongs to the container's host.
    can_run: "{{ not ansible_facts.node.container }}"
  node_files:
    files:
      - path: /etc/audit/rules.d/50-nestor.rules
        content: "{{ lookup('file', 'audit.rules', rstrip=false) }}"
        mode: "0640"
        service: auditd
    services:
      - { name: auditd, start: "{{ can_run }}", enable: "{{ can_run }}" }
