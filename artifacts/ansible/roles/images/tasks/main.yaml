- name: Import the bundle's images
  vars:
    folder: /opt/nestor/bundle/kubernetes/{{ node_version }}/images
  bundle_images:
    archives: "{{ [folder ~ '/node.tar'] + ([folder ~ '/control.tar'] if 'control' in group_names else []) }}"
    # A newcomer must be able to run what the members run.
    images: "{{ cluster_images | default([]) }}"
  when: nestor.supply == 'bundle'
