# `nestor up` gives `cilium`: {version, cliVersion, valuesText, stamp}, when the cluster's stamp is another.
- name: Download Cilium's command line
  vars:
    release: https://github.com/cilium/cilium-cli/releases/download/{{ cilium.cliVersion }}
    archive: "{{ release }}/cilium-linux-{{ ansible_facts.node.architecture }}.tar.gz"
  ansible.builtin.get_url:
    url: "{{ archive }}"
    checksum: sha256:{{ archive }}.sha256sum
    dest: /var/cache/cilium-cli.tar.gz
    mode: "0644"
    timeout: 60

- name: Unpack it
  ansible.builtin.unarchive:
    src: /var/cache/cilium-cli.tar.gz
    dest: /usr/local/bin
    remote_src: true
    owner: root
    group: root

- name: Write the script and its values
  node_files:
    files:
      - "{{ network_script }}"
      - { path: /etc/nestor/cni/cilium.yaml, content: "{{ cilium.valuesText }}" }

- name: Install Cilium and check its datapath
  ansible.builtin.command:
    argv:
      - flock
      - /run/lock/nestor.lock
      - /usr/local/sbin/nestor-cni
      - cilium
      - "{{ cilium.version }}"
      - /etc/nestor/cni/cilium.yaml
      - "{{ cilium.stamp }}"
  changed_when: true
