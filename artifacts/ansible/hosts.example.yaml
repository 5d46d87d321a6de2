# Written by `nestor artifact generate`. It reaches no host: run playbooks with `nestor ansible`.
cloud:
  children:
    control: {}
    workers: {}
  vars:
    target_kind: prod
    stack_id: dirqual
control:
  hosts:
    dirqual1:
      ansible_connection: ssh
      ansible_ssh_executable: "false"
workers:
  hosts:
    dirqual2:
      ansible_connection: ssh
      ansible_ssh_executable: "false"
    dirqual3:
      ansible_connection: ssh
      ansible_ssh_executable: "false"
    dirqual4:
      ansible_connection: ssh
      ansible_ssh_executable: "false"
control_host:
  hosts:
    localhost:
      ansible_connection: ssh
      ansible_ssh_executable: "false"
