- name: Trust the site's authority
  when: ansible_facts.node.supply != supply.stamp and (supply.apt.authority != '' or ansible_facts.node.supply != '')
  block:
    - name: Write its certificate
      node_files:
        files:
          - path: /usr/local/share/ca-certificates/nestor-site.crt
            content: "{{ supply.apt.authority }}"
            absent: "{{ supply.apt.authority == '' }}"
            service: containerd

    - name: Add it to the system's
      ansible.builtin.command: update-ca-certificates --fresh
      changed_when: true

- name: Configure containerd
  vars:
    configuration:
      path: /etc/containerd/config.toml
      content: "{{ lookup('template', 'config.toml.j2') }}"
      mode: "0600"
      service: containerd
  node_files:
    files: "{{ [configuration] + supply.files }}"
    remove: "{{ ansible_facts.node.siteRegistries | difference(supply.files | map(attribute='path')) }}"
    services:
      - name: containerd
  # Only then are a module's arguments shown, and these hold the registries' logins.
  no_log: "{{ ansible_verbosity > 2 }}"
