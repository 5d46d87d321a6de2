- name: Check that nestor asked for this
  ansible.builtin.assert:
    quiet: true
    that: inventory_hostname in reset.nodes | default([])
    fail_msg: "Refused: a node is reset by `nestor node reset`, `nestor rollback bootstrap` or `retire: true`."

- name: Reset the node
  node_reset:
    bare: "{{ reset.bare }}"
    container: "{{ ansible_facts.node.container }}"
