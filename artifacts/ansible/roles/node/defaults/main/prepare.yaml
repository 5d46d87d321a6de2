# All that a node needs before kubeadm runs.
prepare_steps: "{{ supply_steps + host_steps + runtime_steps + kubelet_steps + balancer_steps }}"

host_steps:
  - name: Set up the kernel, swap and the API's name
    host:
      api_address: "{{ host_api_address | default(nestor.apiAddress, true) }}"
      container: "{{ ansible_facts.node.container }}"
      ipv6: "{{ nestor.tuning.podCidrV6 is defined }}"

  - name: Keep the name when /etc/hosts is written anew
    files:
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

runtime_steps: "{{ (runtime_trust if runtime_trust_is_due else []) + [runtime_configure] }}"
runtime_trust_is_due: >-
  {{ ansible_facts.node.supply != supply.hash and (supply.apt.authority != '' or ansible_facts.node.supply != '') }}

runtime_trust:
  - name: Write the certificate of the site's CA
    files:
      files:
        - path: /usr/local/share/ca-certificates/nestor-site.crt
          content: "{{ supply.apt.authority }}"
          absent: "{{ supply.apt.authority == '' }}"
          service: containerd

  - name: Add it to the system's
    command: { argv: [update-ca-certificates, --fresh] }

runtime_configure:
  name: Configure containerd
  files:
    files: "{{ [runtime_file] + supply.files }}"
    remove: "{{ ansible_facts.node.siteRegistries | difference(supply.files | map(attribute='path')) }}"
    services:
      - name: containerd

runtime_file:
  path: /etc/containerd/config.toml
  content: "{{ lookup('template', 'config.toml.j2') }}"
  mode: "0600"
  service: containerd

# The hash says that the node has had the packages, the runtime and this.
kubelet_steps:
  - name: Enable the kubelet
    files:
      files:
        - { path: /etc/nestor/supply, content: "{{ supply.hash }}\n" }
      services:
        - name: kubelet
          start: "{{ ansible_facts.node.member }}"
          restart: "{{ ansible_facts.node.member and upgrade is defined }}"

balancer_steps: >-
  {{ [] if 'control' not in group_names else balancer_carry if nestor.keepalived is not none
  else balancer_give_up if ansible_facts.node.balancer != '' else [] }}

balancer_carry:
  - name: Install keepalived
    packages:
      apt: "{{ supply.apt }}"
      names: "{{ supply.packages.balancer + ['curl'] }}"

  - name: Configure keepalived
    files:
      files:
        - path: /etc/keepalived/keepalived.conf
          content: "{{ lookup('template', 'keepalived.conf.j2') }}"
          service: keepalived
      services:
        # A reload keeps the VIP where it is.
        - { name: keepalived, reload: true }

balancer_give_up:
  - name: Stop keepalived
    command: { argv: [systemctl, disable, --now, keepalived] }

  - name: Remove its configuration
    files: { remove: [/etc/keepalived/keepalived.conf] }
