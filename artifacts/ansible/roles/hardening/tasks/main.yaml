- name: Check that nestor asked for this
  ansible.builtin.assert:
    quiet: true
    that: hardening is defined
    fail_msg: "Refused: set hardening.enabled and hardening.tags in the topology, and run `nestor up`."

- name: Install the packages
  when: hardening.tags | length > 0
  block:
    - name: Note which services ran, since a package starts its own
      hardening_records:
        measures: "{{ hardening_wanted }}"
        with_files: false

    - name: Install them
      node_packages:
        apt: "{{ supply.apt }}"
        names: "{{ hardening_wanted.values() | map(attribute='packages') | flatten }}"

- name: Note what the tags will change, and take off those that are gone
  hardening_records:
    measures: "{{ hardening_wanted }}"

- name: Install the program that the gate runs
  node_files:
    files:
      - path: /usr/local/sbin/hardening-check
        content: "{{ lookup('file', 'hardening-check.py', rstrip=false) }}"
        absent: "{{ hardening.tags | length == 0 }}"
        mode: "0755"

- name: Apply each tag
  ansible.builtin.include_tasks: "{{ hardening_tag }}.yaml"
  # `upgrade` is the playbook os-upgrade, which has run by now.
  loop: "{{ hardening_wanted | reject('eq', 'upgrade') | list }}"
  loop_control: { loop_var: hardening_tag }
