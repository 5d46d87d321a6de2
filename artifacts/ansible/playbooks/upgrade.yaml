# `nestor up` runs this on one drained node at a time, with `install_version` and `upgrade`: {first, config}.
- name: Upgrade Kubernetes on a node
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Upgrade
      when: upgrade is defined
      block:
        - name: Import the new images
          ansible.builtin.import_role: { name: images }

        - name: Install the new kubeadm
          ansible.builtin.include_role: { name: kubernetes }
          vars:
            kubernetes_programs: [kubeadm]

        - name: Write its configuration
          node_files:
            files:
              - { path: /run/nestor-upgrade.yaml, content: "{{ upgrade.config }}" }

        - name: Run kubeadm upgrade
          ansible.builtin.command:
            cmd: >-
              flock /run/lock/nestor.lock kubeadm upgrade
              {{ 'apply --yes' if upgrade.first else 'node' }} --config /run/nestor-upgrade.yaml
          changed_when: true

        # After kubeadm, which needs the API: restarting containerd may take the control plane's pods with it.
        - name: Configure the runtime for the new version
          ansible.builtin.import_role: { name: runtime }

        # Last, since the kubelet's version is what tells the next run that this node is done.
        - name: Install the new kubelet
          ansible.builtin.include_role: { name: kubernetes }
          vars:
            kubernetes_programs: [kubectl, kubelet]
