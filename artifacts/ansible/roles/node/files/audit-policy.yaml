apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    resources:
      - { group: "", resources: [endpoints, services/status, events] }
      - { group: events.k8s.io, resources: [events] }
      - { group: coordination.k8s.io, resources: [leases] }
  - level: None
    verbs: [get, list, watch]
    userGroups: ["system:nodes"]
  - level: None
    verbs: [get, list, watch]
    users:
      - system:apiserver
      - system:kube-scheduler
      - system:kube-proxy
      - system:serviceaccount:kube-system:kube-proxy
  - level: None
    nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", /version, /metrics]
  - level: Metadata
