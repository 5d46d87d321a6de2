- name: Read the node
  ansible.builtin.import_tasks: kubectl.yaml
  vars:
    kubectl_args: [get, node, "{{ inventory_hostname }}", "--output=jsonpath={.metadata.annotations}"]

- name: Uncordon it, if nestor drained it
  ansible.builtin.import_tasks: kubectl.yaml
  vars:
    patch: { metadata: { annotations: { nestor/drained: null } }, spec: { unschedulable: null } }
    kubectl_args: [patch, node, "{{ inventory_hostname }}", --type=merge, "--patch={{ patch | to_json }}"]
  when: "'nestor/drained' in os_upgrade_kubectl.stdout"
