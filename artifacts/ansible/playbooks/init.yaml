# One task: the node that `kubeadm.configs` names creates the cluster, while the others get ready to join it.
- name: Create the cluster
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - role: node
      node_stage: Prepare the nodes, and run kubeadm init on the first
      node_steps: >-
        {{ prepare_steps + [member_pull] + (member_steps if inventory_hostname in kubeadm.configs | default({}) else []) }}
      member_action: init
