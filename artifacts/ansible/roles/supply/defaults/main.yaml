# A member keeps the version that it runs until an upgrade names another. A newcomer gets the cluster's.
node_version: >-
  {{ install_version | default(ansible_facts.node.kubeletVersion if ansible_facts.node.member else nestor.version) }}
supply_step: install
supply_programs: [kubeadm, kubelet, kubectl]
supply_is_control: "{{ 'control' in group_names }}"
supply_names: >-
  {{ supply.packages.node + (supply.packages.control if supply_is_control else [])
  + (supply.packages.balancer if supply_is_control and nestor.keepalived is not none else []) }}
supply_pinned: >-
  {{ dict(supply_programs | product([node_version])) | combine({'containerd.io': supply.containerdMinor}) }}
