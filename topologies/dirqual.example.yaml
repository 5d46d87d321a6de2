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

storage:
  backend: ceph
  disks_per_node: 12

ceph:
  data_device_glob: /dev/sd[a-l] # Ceph takes these, and no other disk
  nvme_block_device: /dev/nvme1n1

layers:
  - atlas # metrics, storage, monitoring, GitOps and its seed, DataOps, MLflow, the portal
  - build # BuildKit and Gitea's runner
  - volume-snapshots
  - dashboard
