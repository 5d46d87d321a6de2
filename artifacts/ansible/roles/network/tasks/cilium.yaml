# `nestor up` gives `cilium`: {manifest, stamp, encrypted}, when the cluster's stamp is another.
- name: Write the script and Cilium's objects
  node_files:
    files:
      - "{{ network_script }}"
      - { path: /etc/nestor/cni/cilium.json, content: "{{ cilium.manifest }}", mode: "0600" }
  # Only then are a module's arguments shown, and these hold Hubble's keys.
  no_log: "{{ ansible_verbosity > 2 }}"

- name: Install Cilium and check its datapath
  ansible.builtin.command:
    argv:
      - flock
      - /run/lock/nestor.lock
      - /usr/local/sbin/nestor-cni
      - cilium
      - /etc/nestor/cni/cilium.json
      - "{{ cilium.stamp }}"
      - "{{ 'Wireguard' if cilium.encrypted else 'Disabled' }}"
  changed_when: true
