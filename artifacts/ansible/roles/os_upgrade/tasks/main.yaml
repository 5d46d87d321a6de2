- name: Look for upgrades
  ansible.builtin.import_tasks: pending.yaml

- name: Upgrade the node
  when: os_upgrade_pending
  block:
    - name: Check that every node is Ready
      ansible.builtin.import_tasks: kubectl.yaml
      vars:
        kubectl_args: [wait, node, --all, --for=condition=Ready, --timeout=300s]

    - name: Check that etcd can spare it
      ansible.builtin.import_tasks: quorum.yaml
      when: "'control' in group_names"

    - name: Drain the node
      ansible.builtin.import_tasks: drain.yaml
      # The pods of an only node have nowhere to go.
      when: groups.cloud | length > 1

    - name: Upgrade all but the held packages
      node_packages: { apt: "{{ supply.apt }}", step: upgrade }

    - name: Ask whether a reboot is needed
      reboot_owed: { container: "{{ ansible_facts.node.container }}" }
      register: os_upgrade_reboot

    - name: Reboot
      ansible.builtin.reboot: { reboot_timeout: 600 }
      when: os_upgrade_reboot.owed

    # The API shows a node as Ready for a while after it has gone down, so ask the node itself.
    - name: Wait for its kubelet and, on a control node, its API server
      ansible.builtin.uri:
        url: "{{ item }}"
        validate_certs: false
        use_proxy: false
      loop: "{{ ['http://127.0.0.1:10248/healthz'] + (['https://127.0.0.1:6443/readyz'] if 'control' in group_names else []) }}"
      register: os_upgrade_health
      until: os_upgrade_health.status == 200
      retries: 100
      delay: 3

# Also for a node that an interrupted run left drained.
- name: Let it take pods again
  ansible.builtin.import_tasks: uncordon.yaml
