# nestor gives `watch`: {nodes: {name: {watches, files, absent}}, account, home, folder, timer, authorizedKey}.
# With no key, the watch is removed.
- name: Let the control nodes watch the stack
  hosts: cloud
  gather_facts: false
  become: true
  vars:
    own: "{{ watch.nodes[inventory_hostname] }}"
  roles:
    - guard
  tasks:
    - name: Prepare a node that watches
      when: own.watches
      block:
        - name: Install what the timer runs
          node_packages:
            apt: "{{ supply.apt }}"
            names: [nodejs, curl, openssh-client]

        - name: Check that Node.js is 18 or later
          ansible.builtin.command:
            argv:
              - node
              - --eval
              - >-
                if (parseInt(process.versions.node) < 18) {
                console.error("The watch needs Node.js 18 or later, not " + process.version + ". Put one in /usr/local/bin.");
                process.exit(1) }
          changed_when: false

        - name: Make the watch's account
          ansible.builtin.user:
            name: "{{ watch.account }}"
            system: true
            home: "{{ watch.home }}"
            create_home: false
            shell: /usr/sbin/nologin

        - name: Make its folders
          ansible.builtin.file:
            path: "{{ item.path }}"
            state: directory
            owner: "{{ item.owner }}"
            group: "{{ watch.account }}"
            mode: "0750"
          loop:
            - { path: "{{ watch.folder }}", owner: root }
            - { path: "{{ watch.home }}", owner: "{{ watch.account }}" }

    - name: Stop the watch on any other node # noqa: command-instead-of-module
      ansible.builtin.shell:
        cmd: >-
          systemctl disable --now {{ watch.timer }} && systemctl stop {{ watch.account }} &&
          { ! id {{ watch.account }} || userdel --force {{ watch.account }}; }
        removes: /etc/systemd/system/{{ watch.timer }}
      when: not own.watches

    - name: Let the control nodes run this node's checks, and nothing else
      become: false
      ansible.builtin.lineinfile:
        path: ~/.ssh/authorized_keys
        search_string: "{{ watch.account }}-answer"
        line: "{{ watch.authorizedKey | default(omit) }}"
        state: "{{ 'present' if watch.authorizedKey is defined else 'absent' }}"
        create: true
        mode: "0600"

    - name: Write the program, its settings and its timer
      node_files:
        files: "{{ own.files }}"
        remove: "{{ own.absent }}"
        services: "{{ [{'name': watch.timer}] if own.watches else [] }}"
      no_log: true
