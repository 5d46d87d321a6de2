- name: Set up the bridge and the routes to the other nodes
  # `nestor up` gives `bridge_tables` for the nodes whose routes are wrong. Without it, the table on the node stands.
  vars:
    fresh: "{{ inventory_hostname in bridge_tables | default({}) }}"
    table:
      path: /etc/nestor/cni/routes
      content: "{{ bridge_tables[inventory_hostname] | default('') }}"
    in_force: "{{ ansible_facts.node.routes.items() | map('join', ' ') | list + [ansible_facts.node.podSubnet ~ ' local'] }}"
    same_mtu: "{{ ansible_facts.node.podMtu == nestor.tuning.mtu | default(0) }}"
    unit:
      path: /etc/systemd/system/nestor-bridge.service
      content: "{{ lookup('template', 'nestor-bridge.service.j2') }}"
    keeper:
      path: /etc/systemd/system/nestor-routes.service
      content: "{{ lookup('file', 'nestor-routes.service', rstrip=false) }}"
    # networkd reads it at its next start, which is when it would remove the routes.
    networkd:
      path: /etc/systemd/networkd.conf.d/90-nestor.conf
      content: "# Written by nestor, for the routes to the other nodes' pods.\n[Network]\nManageForeignRoutes=no\n"
  node_files:
    files: "{{ [network_script, unit, keeper, networkd] + ([table] if fresh else []) }}"
    services:
      - name: nestor-bridge
        restart: "{{ fresh and (in_force | sort != table.content.splitlines() | sort or not same_mtu) }}"
      - name: nestor-routes
  when: nestor.cni == 'bridge'

- name: Install Cilium
  ansible.builtin.include_tasks: cilium.yaml
  when: cilium is defined
