- name: Ask what an upgrade would install
  node_packages: { apt: "{{ supply.apt }}", step: plan-upgrade }
  register: os_upgrade_plan

- name: Look for a reboot that is still owed
  reboot_owed: { container: "{{ ansible_facts.node.container }}" }
  register: os_upgrade_earlier
