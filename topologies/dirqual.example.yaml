# yaml-language-server: $schema=topology.schema.json
# The whole platform on four Debian 13 servers, with Ceph.
# Copy this file to dirqual.yaml, which git ignores, and put your addresses and disks there.
target_kind: prod

nodes:
  - name: dirqual1
    roles: [control, worker, storage]
    address: 192.0.2.11
  - name: dirqual2
    roles: [worker, storage]
    address: 192.0.2.12
  - name: dirqual3
    roles: [worker, storage]
    address: 192.0.2.13
  - name: dirqual4
    roles: [worker, storage]
    address: 192.0.2.14

ssh:
  user: debian

# Who is told when something breaks. Until this is set, or is `none`, `audit` fails.
# alerts:
#   to: mailto:ops@example.org
#   smtp: { host: mail.example.org, username: ops, password_file: ~/.secrets/relay }
#   heartbeat: https://watch.example.org/ping

storage:
  backend: ceph
  disks_per_node: 12
  osd_expected: 47 # one disk is dead; take this line out once it is replaced

ceph:
  data_device_glob: /dev/sd[a-l] # Ceph takes these, and no other disk
  nvme_block_device: /dev/nvme1n1

layers:
  - metrics
  - store
  - obs # Prometheus, Grafana and Loki
  - gitops # Gitea and Argo CD
  - dataops # PostgreSQL, Dagster and Marquez
  - mlflow
  - portal
  - build # BuildKit and Gitea's runner
  - volume-snapshots
