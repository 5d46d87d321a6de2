# A member keeps the version that it runs until an upgrade names another. A newcomer gets the cluster's.
node_version: >-
  {{ install_version | default(ansible_facts.node.kubeletVersion if ansible_facts.node.member else nestor.version) }}
