- name: Install containerd
  ansible.builtin.include_tasks: internet.yaml
  when: nestor.supply == 'internet' and not ansible_facts.node.member

- name: Configure containerd
  node_files:
    files:
      - path: /etc/containerd/config.toml
        content: "{{ lookup('template', 'config.toml.j2') }}"
        service: containerd
    services:
      - name: containerd
