# `nestor up` runs this on one drained node at a time, with `install_version` and `upgrade`: {first, files}.
- name: Upgrade Kubernetes on a node
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Upgrade
      when: upgrade is defined
      vars:
        supply_step: install-downloaded
      block:
        - name: Install the new kubeadm
          ansible.builtin.include_role: { name: node }
          vars:
            node_stage: Install kubeadm
            node_steps: "{{ supply_steps }}"
            supply_programs: [kubeadm]

        - name: Write its configuration
          node_files:
            files: "{{ upgrade.files | dict2items(key_name='path', value_name='content') }}"

        - name: Run kubeadm upgrade
          ansible.builtin.command:
            cmd: >-
              flock /run/lock/nestor.lock kubeadm upgrade
              {{ 'apply --yes' if upgrade.first else 'node' }} --config /run/nestor-upgrade.yaml
              {{ '--ignore-preflight-errors=SystemVerification' if allows_cgroup_v1 else '' }}
          vars:
            # From 1.35 that check fails on cgroup v1, even where the kubelet is told to run on it.
            allows_cgroup_v1: "{{ ansible_facts.node.cgroupV1 and 'failCgroupV1: false' in ansible_facts.node.tuned.kubelet }}"
          changed_when: true

        # Last, since the version of the kubelet that runs is what tells the next run that this node is done.
        - name: Install the new kubelet, and restart it
          ansible.builtin.include_role: { name: node }
          vars:
            node_stage: Install the kubelet
            node_steps: "{{ supply_steps + kubelet_steps }}"
