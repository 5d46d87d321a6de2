# All the files come first: once they have expired, no member is healthy until its peers have new ones too.
- name: Renew the certificates
  hosts: control
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - guard
  tasks:
    - name: Run kubeadm certs renew
      control_plane: { step: renew }

- name: Restart the control plane, one node at a time
  hosts: control
  gather_facts: false
  become: true
  serial: 1
  any_errors_fatal: true
  roles:
    - guard
  tasks:
    - name: Restart it
      control_plane: { step: restart }

    - name: Wait for its API server, and so for its etcd
      ansible.builtin.command:
        argv:
          - kubectl
          - --kubeconfig=/etc/kubernetes/admin.conf
          - --server=https://{{ nestor.addresses[inventory_hostname] }}:6443
          - --request-timeout=5s
          - get
          - --raw=/readyz
      register: readiness
      until: readiness.rc == 0
      retries: 120
      delay: 2
      changed_when: false
