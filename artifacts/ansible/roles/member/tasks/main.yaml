# Takes `member_action`, init or join. `nestor up` gives `kubeadm`: {configs, patches (both by node), discovery, token, donor}.
- name: Read the control plane's keys from a member
  control_secrets:
  delegate_to: "{{ kubeadm.donor | default(inventory_hostname) }}"
  register: member_shared
  no_log: true
  when: kubeadm.donor is defined

- name: Run kubeadm {{ member_action }}
  vars:
    first_files:
      /etc/kubernetes/audit/policy.yaml: "{{ lookup('file', 'audit-policy.yaml', rstrip=false) }}"
    shared_files: "{{ first_files if member_action == 'init' else member_shared.files | default({}) }}"
  kubeadm_member:
    action: "{{ member_action }}"
    origin: "{{ lookup('env', 'NESTOR_MARKER') }}"
    config: "{{ kubeadm.configs[inventory_hostname] | default('') }}"
    discovery: "{{ kubeadm.discovery | default('') }}"
    token: "{{ kubeadm.token | default('') }}"
    files: "{{ shared_files | combine(kubeadm.patches[inventory_hostname] | default({})) }}"
