# yaml-language-server: $schema=topology.schema.json
# Three control nodes in the sandbox, behind a floating address that the driver picks and keepalived carries.
target_kind: bench
disposable: true

machines:
  driver: sandbox

nodes:
  - name: cp1
    roles: [control, worker]
  - name: cp2
    roles: [control, worker]
  - name: cp3
    roles: [control, worker]

network:
  control_plane_lb:
    mode: keepalived

layers:
  - storage-simple
