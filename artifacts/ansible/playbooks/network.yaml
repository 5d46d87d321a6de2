- name: Set up the pod network
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - role: node
      node_stage: Install the bridge
      node_steps: "{{ [bridge_install] if nestor.cni == 'bridge' else [] }}"
