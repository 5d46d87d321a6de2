# `only` may be `balancer`, or `api` for the balancer and the name of the API.
- name: Prepare the nodes
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - role: node
      node_stage: Prepare the node
      node_steps: >-
        {{ prepare_steps if only is undefined else (host_steps if only == 'api' else []) + balancer_steps }}
