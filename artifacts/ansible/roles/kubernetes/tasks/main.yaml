- name: Install the packages
  ansible.builtin.include_tasks: internet.yaml
  when: nestor.supply == 'internet' and kubernetes_programs | length > 0

- name: Put the programs and the kubelet's service in place
  vars:
    programs: /opt/nestor/bundle/kubernetes/{{ node_version }}/bin
    from_bundle:
      kubeadm: { path: /usr/local/bin/kubeadm, link: "{{ programs }}/kubeadm" }
      kubectl: { path: /usr/local/bin/kubectl, link: "{{ programs }}/kubectl" }
      kubelet: { path: /usr/local/bin/kubelet, link: "{{ programs }}/kubelet", service: kubelet }
    unit:
      path: /etc/systemd/system/kubelet.service
      content: "{{ lookup('file', 'kubelet.service', rstrip=false) }}"
  node_files:
    files: "{{ kubernetes_programs | map('extract', from_bundle) | list + [unit] if nestor.supply == 'bundle' else [] }}"
    services:
      - name: kubelet
        start: "{{ ansible_facts.node.member }}"
        restart: "{{ ansible_facts.node.member and 'kubelet' in kubernetes_programs }}"
