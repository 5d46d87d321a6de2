- name: Add Docker's repository
  ansible.builtin.include_role:
    name: apt_source
  vars:
    apt_source:
      name: docker
      url: https://download.docker.com/linux/debian
      key: https://download.docker.com/linux/debian/gpg
      suite: trixie
      components: stable

- name: Install containerd.io, and LVM for Ceph
  ansible.builtin.apt:
    name: [containerd.io, lvm2]
    lock_timeout: 300

- name: Hold containerd.io
  ansible.builtin.dpkg_selections:
    name: containerd.io
    selection: hold

- name: Ask its version, which decides the format of its configuration
  ansible.builtin.command: containerd --version
  register: runtime_installed
  changed_when: false
  check_mode: false
