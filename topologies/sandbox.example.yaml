# yaml-language-server: $schema=topology.schema.json
# Three Debian containers on this machine. Needs Linux and root, but no virtualization and no image registry.
target_kind: bench
disposable: true

machines:
  driver: sandbox

nodes:
  - name: cp1
    roles: [control, worker]
  - name: node1
    roles: [worker]
  - name: node2
    roles: [worker]

layers:
  - storage-simple
  - metrics-server
  - registry
  - portal
