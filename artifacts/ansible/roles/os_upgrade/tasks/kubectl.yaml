# Runs on the operator's machine, where KUBECONFIG holds the stack's proved credentials. So no node is special.
- name: Run kubectl {{ kubectl_args[0] }}
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    target: ["--kubeconfig={{ lookup('env', 'KUBECONFIG') }}", "--context={{ stack_id }}"]
    reads: "{{ kubectl_args[0] in ['get', 'wait'] }}"
  ansible.builtin.command:
    argv: "{{ [lookup('env', 'NESTOR_KUBECTL')] + target + kubectl_args }}"
  delegate_to: localhost
  become: false
  register: os_upgrade_kubectl
  changed_when: not reads
  check_mode: "{{ ansible_check_mode and not reads }}"
  # The API drops out for a while when a control node restarts.
  retries: "{{ 30 if kubectl_args[0] == 'get' else 0 }}"
  delay: 3
