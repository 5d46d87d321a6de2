# Before any other role, so that a source that fails leaves the node as it was.
- name: Ask the registries for what the node will pull
  registry_probe:
    probes: "{{ supply.probes }}"
    version: "{{ install_version | default(nestor.version) }}"
    authority: "{{ supply.apt.authority }}"
  when: ansible_facts.node.supply != supply.stamp or supply_step == 'download'

- name: Get the packages
  node_packages:
    apt: "{{ supply.apt }}"
    step: "{{ supply_step }}"
    names: "{{ supply_names }}"
    pinned: "{{ supply_pinned }}"
    minor: "{{ node_version.split('.')[:2] | join('.') }}"
    # What a failed join left may be newer than the cluster.
    downgrade: "{{ not ansible_facts.node.member }}"
