# `nestor up` gives `time`: {servers, lastApplied, hash}. A node that has chrony keeps it, and any other gets timesyncd.
- name: Set the time servers
  hosts: cloud
  gather_facts: false
  become: true
  roles:
    - guard
  tasks:
    - name: Set them
      when: time is defined
      vars:
        chrony: "{{ ansible_facts.node.tuned.chrony }}"
        daemon: "{{ 'chrony' if chrony else 'systemd-timesyncd' }}"
        of_chrony:
          path: /etc/chrony/sources.d/nestor.sources
          lines: "{{ time.servers | map('regex_replace', '^(.+)$', 'server \\1 iburst prefer') | list }}"
        of_timesyncd:
          path: /etc/systemd/timesyncd.conf.d/90-nestor.conf
          lines: ["[Time]", "NTP=", "NTP={{ time.servers | join(' ') }}"]
        file: "{{ of_chrony if chrony else of_timesyncd }}"
        newline: "\n"
      block:
        - name: Install timesyncd
          node_packages:
            apt: "{{ supply.apt }}"
            names: [systemd-timesyncd]
          when: not chrony and time.servers | length > 0

        - name: Name the servers
          node_files:
            files:
              - path: "{{ file.path }}"
                content: "{{ file.lines | join(newline) }}{{ newline }}"
                absent: "{{ time.servers | length == 0 }}"
                service: "{{ daemon }}"
              - { path: "{{ time.lastApplied }}", content: "{{ time.hash }}" }
            services:
              - name: "{{ daemon }}"
                start: "{{ time.servers | length > 0 }}"
                enable: "{{ time.servers | length > 0 }}"
