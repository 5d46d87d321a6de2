- name: Add the repository of this minor version
  vars:
    repository: https://pkgs.k8s.io/core:/stable:/v{{ node_version.split('.')[:2] | join('.') }}/deb/
    apt_source:
      name: kubernetes
      url: "{{ repository }}"
      key: "{{ repository }}Release.key"
      suite: /
      components: ""
  ansible.builtin.include_role:
    name: apt_source

- name: Install {{ kubernetes_programs | join(', ') }}
  ansible.builtin.apt:
    name: "{{ kubernetes_programs | map('regex_replace', '$', '=' ~ node_version ~ '-*') | list + ['cri-tools'] }}"
    allow_change_held_packages: true
    # What a failed join left may be newer than the cluster.
    allow_downgrade: "{{ not ansible_facts.node.member }}"
    lock_timeout: 300

- name: Hold them
  ansible.builtin.dpkg_selections:
    name: "{{ item }}"
    selection: hold
  loop: "{{ kubernetes_programs + ['cri-tools'] }}"
