# A member's pods keep running. It also keeps its way to the API, which only `prepare` moves.
- name: Bring members' packages and registries up to date
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - supply
    - role: host
      host_api_address: "{{ ansible_facts.node.apiAddress }}"
    - runtime
    - kubernetes
