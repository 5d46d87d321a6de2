#!/bin/sh
# Every change of a node starts here, as root: it takes the node's lock, checks its marker and writes its audit log.
# It is sent along with each call, and needs no Python, which a new host may lack.
#   change-node.sh --exclusive|--shared MARKER FORMER ENTRY COMMAND...
#       FORMER is a second marker that the node may have, or is empty if it may have none
#       ENTRY is the audit log's line. A dry run gives an empty one, and is not logged
set -eu

log=/var/log/cluster-bootstrap.log
mask=$(umask)
umask 077
exec 9>>/run/lock/nestor.lock
flock "$1" 9

found=
[ ! -e /etc/nestor/stack ] || read -r found </etc/nestor/stack || true
if [ "$found" != "$2" ] && [ "$found" != "$3" ]; then
  if [ -n "$found" ]; then
    echo "Refused: this node belongs to the stack '$found', not to '$2'." >&2
  else
    echo "Refused: no stack has claimed this node. \`nestor up\` and \`nestor stack adopt\` do." >&2
  fi
  exit 77
fi

if [ -n "$4" ]; then
  [ -e "$log" ] || { : >>"$log" && chgrp adm "$log" && chmod 0640 "$log"; }
  printf '%s %s ssh_user=%s\n' "$(date -u +%FT%TZ)" "$4" "${SUDO_USER:-root}" >>"$log"
fi

umask "$mask"
shift 4
# This shell keeps the lock, even once its SSH session is gone. A daemon that the command leaves behind does not.
"$@" 9>&- || exit
