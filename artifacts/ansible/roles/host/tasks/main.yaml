- name: Set up the kernel, swap and the API's name
  host_settings:
    api_address: "{{ nestor.apiAddress }}"
    container: "{{ ansible_facts.node.container }}"
