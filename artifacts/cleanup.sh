#!/usr/bin/env bash
# Wipes the disks of Ceph that it is given, and no other.
#
#   cleanup.sh [--check] [--rook-data] [--matching GLOB] [DEVICE...]
#
# --rook-data also deletes /var/lib/rook, which holds the store of this node's monitor: it takes Ceph off the node.
# All is examined before anything is touched. Exits 2, with nothing changed, if a part is refused. --check stops there.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

readonly ROOK_DATA=/var/lib/rook
readonly MIB=$((1 << 20)) GIB=$((1 << 30))
# Since Ceph 19, BlueStore keeps copies of its label there, and takes a disk with any of them for another cluster's.
readonly LABEL_COPIES=("$GIB" $((10 * GIB)) $((100 * GIB)) $((1000 * GIB)))

usage() {
  echo "usage: cleanup.sh [--check] [--rook-data] [--matching GLOB] [DEVICE...]" >&2
  exit 2
}

# The given columns for a disk and all that is built on it, the disk first.
tree() { lsblk --noheadings --raw --paths --output "$2" "$1"; }

ceph_volumes() { tree "$1" NAME,TYPE | awk '$2 == "lvm" && $1 ~ "^/dev/mapper/ceph--" { print $1 }'; }

can_open() { perl -MFcntl -e "sysopen(DISK, \$ARGV[0], $2) or exit 1" "$1"; }

# Fails while anything holds the device, a mount in another namespace or a running OSD included.
is_free() { can_open "$1" 'O_RDONLY | O_EXCL'; }

# The numbers of the devices that this system mounts, or swaps to, when it boots.
boot_devices() {
  local source
  { findmnt --fstab --evaluate --noheadings --output SOURCE || true; } | while read -r source; do
    # Ubuntu 22.04's stat can't print them in decimal.
    if [[ -b $source ]]; then lsblk --nodeps --noheadings --raw --output MAJ:MIN "$source"; fi
  done
}

# Prints why a disk must not be wiped, or nothing.
objection_to() {
  local disk=$1 mounts foreign volumes volume
  if [[ ! -b $disk ]]; then echo "is not a block device" && return; fi
  if ! can_open "$disk" O_RDWR; then echo "cannot be opened for writing" && return; fi
  mounts=$(tree "$disk" MOUNTPOINTS | sed 's/\\x0a/\n/g' | awk NF)
  if grep -qxE '/|/boot.*|/usr|/var|\[SWAP\]' <<<"$mounts"; then echo "holds the system" && return; fi
  if [[ -n $mounts ]]; then echo "is mounted on ${mounts//$'\n'/, }" && return; fi
  if grep -qxFf <(tree "$disk" MAJ:MIN) <<<"$(boot_devices)"; then echo "is named in /etc/fstab" && return; fi

  volumes=$(ceph_volumes "$disk")
  foreign=$(tree "$disk" NAME,TYPE | awk 'NR > 1 && $2 != "part" && $1 !~ "^/dev/mapper/ceph--" { print $1 }')
  if [[ -n $foreign ]]; then echo "carries ${foreign//$'\n'/, }, which Ceph did not make" && return; fi
  for volume in ${volumes:-$disk}; do
    if ! is_free "$volume"; then echo "is in use" && return; fi
  done
}

zero() {
  local device=$1 offset=$2 length=$3 size
  size=$(blockdev --getsize64 "$device")
  ((offset < size)) || return 0
  dd if=/dev/zero of="$device" bs=1M iflag=count_bytes oflag=seek_bytes conv=fsync,nocreat status=none \
    seek="$offset" count=$((size - offset < length ? size - offset : length))
}

erase() {
  local device=$1 offset
  # This also finds what sits at the end of a device, such as the second copy of a partition table.
  wipefs --all --force --quiet "$device"
  zero "$device" 0 $((100 * MIB))
  for offset in "${LABEL_COPIES[@]}"; do zero "$device" "$offset" "$MIB"; done
}

# Labels are placed from the start of a volume or partition, so those are erased first, while they still exist.
wipe() {
  local disk=$1 volume partition
  for volume in $(ceph_volumes "$disk" | sort -u); do
    erase "$volume"
    dmsetup remove --retry "$volume"
  done
  for partition in $(tree "$disk" NAME,TYPE | awk 'NR > 1 && $2 == "part" { print $1 }'); do
    if [[ -b $partition ]]; then erase "$partition"; fi
  done
  erase "$disk"
  if (($(tree "$disk" NAME | wc -l) > 1)); then partx --delete "$disk"; fi
  echo "wiped $disk"
}

# The node sees its pods' processes. One may end while the list is read.
ceph_daemons() { { grep --no-messages -hxE 'ceph-(mon|mgr|osd|mds)|radosgw' /proc/[0-9]*/comm || true; } | sort -u; }

delete_rook_data() {
  [[ -d $ROOK_DATA ]] || return 0
  find "$ROOK_DATA/" -xdev -mindepth 1 -delete
  [[ -L $ROOK_DATA ]] || mountpoint --quiet "$ROOK_DATA" || rmdir "$ROOK_DATA"
  echo "deleted $ROOK_DATA"
}

check_only=false
with_rook_data=false
declared=()
while (($#)); do
  case $1 in
    --check) check_only=true ;;
    --rook-data) with_rook_data=true ;;
    --matching)
      [[ ${2:-} == /dev/* ]] || usage
      mapfile -t -O "${#declared[@]}" declared < <(compgen -G "$2" | sort)
      shift
      ;;
    /dev/*) declared+=("$1") ;;
    *) usage ;;
  esac
  shift
done

disks=()
refused=false
for disk in "${declared[@]}"; do
  if [[ ! -e $disk ]]; then
    echo "skipped $disk: this node has no such device"
    continue
  fi
  objection=$(objection_to "$disk")
  if [[ -n $objection ]]; then
    echo "$disk $objection" >&2
    refused=true
  fi
  disks+=("$disk")
done
daemons=$(ceph_daemons)
if $with_rook_data && [[ -d $ROOK_DATA && -n $daemons ]]; then
  echo "$ROOK_DATA is in use by ${daemons//$'\n'/, }" >&2
  refused=true
fi
if $refused; then exit 2; fi
if $check_only; then exit 0; fi

for disk in "${disks[@]}"; do wipe "$disk"; done
if $with_rook_data; then delete_rook_data; fi
