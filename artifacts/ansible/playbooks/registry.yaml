# containerd reads certs.d at each pull, so nothing restarts. Without `registry_address`, this undoes itself.
- name: Point the nodes at the in-cluster registry
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Set the registry's name and allow plain HTTP to it
      node_registry:
        host: "{{ registry_host }}"
        hosts_files: "{{ registry_hosts_files }}"
        address: "{{ registry_address | default('') }}"
