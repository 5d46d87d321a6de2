# With `only: balancer`, the rest is left as it is.
- name: Prepare the nodes
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
    - role: node
      node_stage: Prepare the node
      node_steps: "{{ prepare_steps if only is undefined else balancer_steps }}"
