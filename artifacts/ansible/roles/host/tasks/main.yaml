- name: Set up the kernel, swap and the API's name
  host_settings:
    api_address: "{{ host_api_address | default(nestor.apiAddress, true) }}"
    container: "{{ ansible_facts.node.container }}"
    ipv6: "{{ nestor.tuning.podCidrV6 is defined }}"

- name: Keep the name when /etc/hosts is written anew
  node_files:
    files:
      - path: /usr/local/sbin/nestor-hosts
        content: "{{ lookup('file', 'nestor-hosts', rstrip=false) }}"
        mode: "0755"
      - path: /etc/systemd/system/nestor-hosts.service
        content: "{{ lookup('file', 'nestor-hosts.service', rstrip=false) }}"
      - path: /etc/systemd/system/nestor-hosts.path
        content: "{{ lookup('file', 'nestor-hosts.path', rstrip=false) }}"
    services:
      - { name: nestor-hosts.service, start: false }
      - { name: nestor-hosts.path }
