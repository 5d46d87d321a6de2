- name: Drain
  block:
    - name: Note that nestor drained it
      ansible.builtin.import_tasks: kubectl.yaml
      vars:
        kubectl_args: [annotate, --overwrite, node, "{{ inventory_hostname }}", nestor/drained=true]

    - name: Move its pods away
      ansible.builtin.import_tasks: kubectl.yaml
      vars:
        kubectl_args:
          - drain
          - "{{ inventory_hostname }}"
          - --ignore-daemonsets
          - --delete-emptydir-data
          - --timeout={{ os_upgrade_drain_seconds }}s
  rescue:
    - name: Let it take pods again
      ansible.builtin.import_tasks: uncordon.yaml

    - name: Stop the roll
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }} can't be drained, and was not upgraded. {{ ansible_failed_result.stderr }}"
