- name: Install keepalived
  node_packages:
    apt: "{{ supply.apt }}"
    names: "{{ supply.packages.balancer + ['curl'] }}"
  when: nestor.keepalived is not none

- name: Carry the VIP
  when: nestor.keepalived is not none
  block:
    - name: Find the interface that holds the node's address
      ansible.builtin.command:
        argv: [ip, -json, address, show, to, "{{ nestor.addresses[inventory_hostname] }}"]
      register: balancer_links
      changed_when: false
      check_mode: false
      when: nestor.keepalived.interface == ''

    - name: Configure keepalived
      node_files:
        files:
          - path: /etc/keepalived/keepalived.conf
            content: "{{ lookup('template', 'keepalived.conf.j2') }}"
            service: keepalived
        services:
          # A reload keeps the VIP where it is.
          - { name: keepalived, reload: true }

- name: Give up the VIP
  when: nestor.keepalived is none and ansible_facts.node.balancer != ''
  block:
    - name: Stop keepalived
      ansible.builtin.systemd_service: { name: keepalived, state: stopped, enabled: false }

    - name: Remove its configuration
      ansible.builtin.file: { path: /etc/keepalived/keepalived.conf, state: absent }
