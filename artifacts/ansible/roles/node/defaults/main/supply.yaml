# They come first, so that a source that fails leaves the node as it was.
supply_steps: >-
  {{ ([supply_probe] if ansible_facts.node.supply != supply.hash or supply_step == 'download' else []) + [supply_get] }}

supply_probe:
  name: Ask the registries for what the node will pull
  probe:
    probes: "{{ supply.probes }}"
    version: "{{ install_version | default(nestor.version) }}"
    authority: "{{ supply.apt.authority }}"

supply_get:
  name: Get the packages
  packages:
    apt: "{{ supply.apt }}"
    step: "{{ supply_step }}"
    names: "{{ supply_names }}"
    pinned: "{{ supply_pinned }}"
    minor: "{{ node_version.split('.')[:2] | join('.') }}"
    # What a failed join left may be newer than the cluster.
    downgrade: "{{ not ansible_facts.node.member }}"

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
  {{ dict(supply_programs | product([node_version])) | combine({'containerd.io': supply_runtime}) }}
# So does its containerd, unless that is too old to read nestor's configuration.
supply_runtime: >-
  {{ supply_running_runtime if ansible_facts.node.member and supply_step == 'install'
  and supply_running_runtime is match('[2-9]') else supply.containerdMinor }}
supply_running_runtime: "{{ ansible_facts.node.containerdVersion.split('.')[:2] | join('.') }}"
