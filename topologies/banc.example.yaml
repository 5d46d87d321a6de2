# yaml-language-server: $schema=topology.schema.json
# The whole platform on one Lima VM.
target_kind: bench
disposable: true

machines:
  driver: lima

nodes:
  - name: node1
    roles: [control, worker]

resources:
  cpus: 6
  memory: 16GiB
  disk: 128GiB

storage:
  backend: local-path

layers:
  - atlas # metrics, storage, monitoring, GitOps and its seed, DataOps, MLflow, the portal
  - build # BuildKit and Gitea's runner
