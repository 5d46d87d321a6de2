network_script:
  path: /usr/local/sbin/nestor-cni
  content: "{{ lookup('file', role_path ~ '/../../../cni.sh', rstrip=false) }}"
  mode: "0755"
