# For each tag: what it installs, the service that it runs, and the files that are put back when it is taken off.
hardening_measures:
  os:
    packages: [unattended-upgrades]
    service: unattended-upgrades
    paths:
      - /etc/apt/apt.conf.d/52nestor-upgrades
      - /etc/systemd/system/apt-daily-upgrade.timer.d/nestor.conf
      - /etc/login.defs
  alert:
    packages: [postfix, libsasl2-modules, bsd-mailx]
    service: postfix
    paths: [/etc/postfix/main.cf, /etc/postfix/relay_login, /etc/postfix/root_alias]
  audit:
    packages: [auditd]
    service: auditd
    paths: [/etc/audit/rules.d/50-nestor.rules]
  detection:
    packages: [fail2ban, python3-systemd, nftables]
    service: fail2ban
    paths: [/etc/fail2ban/jail.d/nestor.local]
  smart:
    packages: [smartmontools]
    service: smartmontools
    paths: [/etc/smartd.conf]
  ufw:
    packages: [ufw]
    service: ufw
    paths: [/etc/default/ufw, /etc/ufw/ufw.conf, /etc/ufw/user.rules, /etc/ufw/user6.rules, /etc/nestor/firewall-rules]
  upgrade:
    packages: []
    paths: []

hardening_wanted: "{{ hardening_measures | dict2items | selectattr('key', 'in', hardening.tags) | items2dict }}"
hardening_node: "{{ hardening.nodes[inventory_hostname] }}"
