# Takes `apt_source`: {name, url, key, suite, components}.
- name: Install what apt needs to reach a signed repository
  ansible.builtin.apt:
    name: [ca-certificates, curl]
    update_cache: true
    cache_valid_time: 3600
    lock_timeout: 300

- name: Fetch the key of {{ apt_source.name }}
  ansible.builtin.get_url:
    url: "{{ apt_source.key }}"
    dest: /etc/apt/keyrings/nestor-{{ apt_source.name }}.asc
    mode: "0644"
    # Upstream extends its keys' lives in place.
    force: true

- name: Declare the repository of {{ apt_source.name }}
  ansible.builtin.copy:
    dest: /etc/apt/sources.list.d/nestor-{{ apt_source.name }}.sources
    mode: "0644"
    content: |
      Types: deb
      URIs: {{ apt_source.url }}
      Suites: {{ apt_source.suite }}
      Signed-By: /etc/apt/keyrings/nestor-{{ apt_source.name }}.asc
      {{ 'Components: ' ~ apt_source.components if apt_source.components else '' }}

- name: Read the package lists
  ansible.builtin.apt:
    update_cache: true
    lock_timeout: 300
  changed_when: false
