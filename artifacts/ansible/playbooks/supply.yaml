# A member's pods keep running. It also keeps its way to the API, which only `prepare` moves.
- name: Bring members' packages and registries up to date
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - role: node
      node_stage: Update the packages and the runtime
      node_steps: "{{ supply_steps + host_steps + runtime_steps + kubelet_steps }}"
      host_api_address: "{{ ansible_facts.node.apiAddress }}"
