- name: Install etcdctl
  node_packages:
    apt: "{{ supply.apt }}"
    names: "{{ supply.packages.control }}"
  # The role `supply` brings it.
  when: supply_names is not defined

- name: Schedule hourly snapshots
  node_files:
    files:
      - path: /usr/local/sbin/etcd-snapshot
        content: "{{ lookup('file', 'etcd-snapshot', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/etcd-snapshot.service
        content: "{{ lookup('file', 'etcd-snapshot.service', rstrip=false) }}"
      - path: /etc/systemd/system/etcd-snapshot.timer
        content: "{{ lookup('template', 'etcd-snapshot.timer.j2') }}"
        service: etcd-snapshot.timer
    services:
      - name: etcd-snapshot.timer

- name: Take the first snapshot, which proves that the others will work
  ansible.builtin.command:
    cmd: /usr/local/sbin/etcd-snapshot
    creates: /var/lib/etcd-backups/etcd-*.db
