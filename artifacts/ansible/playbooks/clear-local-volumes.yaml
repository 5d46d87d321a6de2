- name: Remove what local-path volumes left on the nodes
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Remove the volumes' folder
      ansible.builtin.file:
        path: "{{ volumes_folder }}"
        state: absent
