- name: Close the ports that nothing needs
  node_firewall:
    rules: "{{ hardening_node.firewall }}"
    undo_unit: "{{ hardening.firewallUndoUnit }}"

- name: Keep them closed after a reboot
  node_files:
    services:
      - name: ufw
