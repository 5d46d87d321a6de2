# Takes `node_stage`, a name, and `node_steps`, put together from the lists in defaults/. A task costs each node about a
# second, so all the steps are one.
- name: "{{ node_stage }}"
  node_stage:
    steps: "{{ node_steps }}"
  # Only then are a module's arguments shown, and these hold the registries' logins.
  no_log: "{{ ansible_verbosity > 2 }}"
