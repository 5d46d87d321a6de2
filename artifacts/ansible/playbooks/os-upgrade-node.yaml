# `nestor ansible os-upgrade` runs this on one node at a time, once it has drained it. Alone, it matches no host.
- name: Upgrade Debian
  hosts: "{{ drained_node | default('!all') }}"
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Upgrade all but the held packages
      node_packages: { apt: "{{ supply.apt }}", step: upgrade }

    - name: Ask whether a reboot is needed
      reboot_owed: { container: "{{ ansible_facts.node.container }}" }
      register: reboot

    - name: Reboot
      ansible.builtin.reboot: { reboot_timeout: 600 }
      when: reboot.owed

    # The API shows a node as Ready for a while after it has gone down, so ask the node itself.
    - name: Wait for its kubelet and, on a control node, its API server
      ansible.builtin.uri:
        url: "{{ item }}"
        validate_certs: false
        use_proxy: false
      loop: "{{ ['http://127.0.0.1:10248/healthz'] + (['https://127.0.0.1:6443/readyz'] if 'control' in group_names else []) }}"
      register: health
      until: health.status == 200
      retries: 100
      delay: 3
