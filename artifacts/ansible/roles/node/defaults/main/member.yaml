# They take `member_action`, init or join. `nestor up` gives `kubeadm`:
# {configs, patches (both by node), images, bridge, discovery, token, donor}.
member_steps: >-
  {{ [member_enter] + ([bridge_install] if kubeadm.bridge | default(false) else [])
  + (snapshot_steps if 'control' in group_names else []) }}

member_pull:
  name: Pull the images that the node starts with
  pull:
    images: "{{ kubeadm.images | default([]) }}"
    control_plane: "{{ node_version if 'control' in group_names else '' }}"

member_enter:
  name: Run kubeadm {{ member_action }}
  member:
    action: "{{ member_action }}"
    origin: "{{ lookup('env', 'NESTOR_MARKER') }}"
    container: "{{ ansible_facts.node.container }}"
    config: "{{ kubeadm.configs[inventory_hostname] | default('') }}"
    discovery: "{{ kubeadm.discovery | default('') }}"
    token: "{{ kubeadm.token | default('') }}"
    files: "{{ member_files | combine(kubeadm.patches[inventory_hostname] | default({})) }}"

member_files: "{{ member_first_files if member_action == 'init' else member_shared.files | default({}) }}"
member_first_files:
  /etc/kubernetes/audit/policy.yaml: "{{ lookup('file', 'audit-policy.yaml', rstrip=false) }}"

snapshot_steps:
  - name: Install etcdctl
    packages:
      apt: "{{ supply.apt }}"
      names: "{{ supply.packages.control }}"

  - name: Schedule hourly snapshots, and the renewal of certificates
    files:
      files:
        - path: /usr/local/sbin/etcd-snapshot
          content: "{{ lookup('file', 'etcd-snapshot', rstrip=false) }}"
          mode: "0755"
        - path: /etc/systemd/system/etcd-snapshot.service
          content: "{{ lookup('file', 'etcd-snapshot.service', rstrip=false) }}"
        - path: /etc/systemd/system/etcd-snapshot.timer
          content: "{{ lookup('template', 'etcd-snapshot.timer.j2') }}"
          service: etcd-snapshot.timer
        - path: /usr/local/sbin/nestor-certificates
          content: "{{ lookup('file', 'nestor-certificates', rstrip=false) }}"
          mode: "0755"
        - path: /usr/local/lib/nestor-certificates/change-node.sh
          content: "{{ lookup('file', role_path ~ '/../../../change-node.sh', rstrip=false) }}"
        - path: /usr/local/lib/nestor-certificates/ansible/module_utils/membership.py
          content: "{{ lookup('file', role_path ~ '/../../module_utils/membership.py', rstrip=false) }}"
        - path: /usr/local/lib/nestor-certificates/ansible/module_utils/node_change.py
          content: "{{ lookup('file', role_path ~ '/../../module_utils/node_change.py', rstrip=false) }}"
        - path: /usr/local/lib/nestor-certificates/ansible/module_utils/node_state.py
          content: "{{ lookup('file', role_path ~ '/../../module_utils/node_state.py', rstrip=false) }}"
        - path: /usr/local/lib/nestor-certificates/ansible/module_utils/static_pods.py
          content: "{{ lookup('file', role_path ~ '/../../module_utils/static_pods.py', rstrip=false) }}"
        - path: /etc/systemd/system/nestor-certificates.service
          content: "{{ lookup('template', 'nestor-certificates.service.j2') }}"
        - path: /etc/systemd/system/nestor-certificates.timer
          content: "{{ lookup('file', 'nestor-certificates.timer', rstrip=false) }}"
          service: nestor-certificates.timer
      services:
        - name: etcd-snapshot.timer
        - name: nestor-certificates.timer

  - name: Take the first snapshot, which verifies that the others will work
    command: { argv: [/usr/local/sbin/etcd-snapshot], creates: /var/lib/etcd-backups/etcd-*.db }

# The table of routes comes later, since a node gets its subnet only once it has joined. That starts the services.
bridge_install:
  name: Install the pod network
  files:
    files:
      - path: /usr/local/sbin/nestor-cni
        content: "{{ lookup('file', role_path ~ '/../../../cni.sh', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/nestor-bridge.service
        content: "{{ lookup('template', 'nestor-bridge.service.j2') }}"
      - path: /etc/systemd/system/nestor-routes.service
        content: "{{ lookup('file', 'nestor-routes.service', rstrip=false) }}"
      # networkd reads it at its next start, which is when it would remove the routes.
      - path: /etc/systemd/networkd.conf.d/90-nestor.conf
        content: "# Written by nestor, for the routes to the other nodes' pods.\n[Network]\nManageForeignRoutes=no\n"
    services:
      - { name: nestor-bridge, start: false }
      - { name: nestor-routes, start: false }
