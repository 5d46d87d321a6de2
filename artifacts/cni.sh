#!/usr/bin/env bash
# Sets up the pod network. Runs as root on a node, and is safe to repeat.
#   cni.sh bridge POD_CIDR TABLE [MTU]       on every node, and at every boot
#       TABLE has one line for each node: "SUBNET ADDRESS", but for this node's own: "SUBNET local ADDRESSES",
#       with the addresses on which its node ports and host ports answer, between commas
#   cni.sh keep-routes TABLE                 on every node, for as long as it runs
#   cni.sh cilium OBJECTS HASH ENCRYPTION   on one control node
#       OBJECTS carry HASH as a label. It is recorded on Cilium's DaemonSet once an agent reports that ENCRYPTION
set -euo pipefail

# Tells our routes from all others.
readonly ROUTE_PROTOCOL=177
readonly CONFLIST=/etc/cni/net.d/10-nestor-bridge.conflist
readonly PORT_RULES=/run/nestor-ports.rules
# On a connection to one of the node's other addresses.
readonly ELSEWHERE=0x1000000/0x1000000
readonly ADMIN_CONF=/etc/kubernetes/admin.conf
readonly CILIUM_KINDS=daemonset,deployment,service,configmap,secret,serviceaccount,role,rolebinding,clusterrole,clusterrolebinding

fail() {
  echo "cni.sh: $*" >&2
  exit 1
}

write_conflist() {
  local mtu=${2:+" \"mtu\": $2,"}
  mkdir -p "${CONFLIST%/*}"
  cat >"$CONFLIST.draft" <<JSON
{
  "cniVersion": "1.0.0",
  "name": "nestor",
  "plugins": [
    {
      "type": "bridge",
      "bridge": "cni0",
      "isDefaultGateway": true,
      "hairpinMode": true,$mtu
      "ipam": { "type": "host-local", "ranges": [[{ "subnet": "$1" }]] }
    },
    { "type": "portmap", "capabilities": { "portMappings": true } }
  ]
}
JSON
  if cmp -s "$CONFLIST.draft" "$CONFLIST"; then rm "$CONFLIST.draft"; else mv "$CONFLIST.draft" "$CONFLIST"; fi
}

# One that fails does not keep the others out.
add_routes() {
  awk -v proto="$ROUTE_PROTOCOL" '$2 != "local" { print "route replace", $1, "via", $2, "proto", proto }' "$1" |
    ip -force -batch -
}

# kube-proxy's nodePortAddresses would leave host ports open, and can take an hour to notice a VIP that has moved.
write_port_rules() {
  local pod_cidr=$1 addresses=$2
  cat >"$PORT_RULES" <<RULES
*mangle
:nestor-bridge-PREROUTING - [0:0]
:nestor-bridge-FORWARD - [0:0]
-A nestor-bridge-PREROUTING -d $addresses -j RETURN
-A nestor-bridge-PREROUTING -m conntrack --ctstate NEW -m addrtype --dst-type LOCAL -j CONNMARK --set-xmark $ELSEWHERE
-A nestor-bridge-FORWARD -d $pod_cidr -m connmark --mark $ELSEWHERE -j DROP
COMMIT
RULES
}

has_jump() {
  iptables -w -t mangle -C "$1" -j "nestor-bridge-$1" 2>/dev/null
}

close_ports() {
  local chain
  iptables-restore -w --noflush "$PORT_RULES"
  for chain in PREROUTING FORWARD; do
    has_jump "$chain" || iptables -w -t mangle -I "$chain" -j "nestor-bridge-$chain"
  done
}

# A network manager may delete routes that it did not make, and the kernel drops them with their link or its address.
# A firewall that is reloaded may flush every rule, and kube-proxy then opens the ports again.
keep_routes() {
  local table=$1 event
  ip -4 monitor route | {
    add_routes "$table" || true
    # A status over 128 is the timeout.
    while read -r -t 15 event || (($? > 128)); do
      # What add_routes does is an event too.
      if [[ $event == Deleted* || $event == *"proto kernel"* ]]; then add_routes "$table" || true; fi
      has_jump FORWARD || close_ports || true
    done
  }
}

bridge() {
  local pod_cidr=$1 table=$2 subnet address own
  own=$(awk '$2 == "local" { print $1 }' "$table")
  [[ -n $own ]] || fail "$table gives this node no subnet"
  add_routes "$table"

  ip route show proto "$ROUTE_PROTOCOL" | while read -r subnet _ address _; do
    grep -qxF "$subnet $address" "$table" || ip route delete "$subnet" proto "$ROUTE_PROTOCOL"
  done

  # The plugin's own masquerading would also hide a pod's address from the pods of other nodes.
  local rule=(POSTROUTING -s "$own" ! -d "$pod_cidr" -m comment --comment nestor-bridge -j MASQUERADE)
  iptables -w -t nat -C "${rule[@]}" 2>/dev/null || iptables -w -t nat -A "${rule[@]}"

  write_port_rules "$pod_cidr" "$(awk '$2 == "local" { print $3 }' "$table")"
  close_ports

  # Last, since the node turns Ready as soon as this file is there.
  write_conflist "$own" "$3"
}

kube() {
  kubectl --kubeconfig "$ADMIN_CONF" --namespace kube-system "$@"
}

# Polls for three minutes. The output is captured first: a grep that closed the pipe would fail the probe.
agent_reports() {
  local status=""
  for _ in {1..36}; do
    status=$(kube exec daemonset/cilium -c cilium-agent -- cilium-dbg status 2>&1) || true
    if grep -Eq "$1" <<<"$status"; then return; fi
    sleep 5
  done
  fail "no Cilium agent reports /$1/. The last one said: $status"
}

rolled_out() {
  if kube rollout status "$1" --timeout 10m; then return; fi
  kube logs "$1" --all-containers --tail 8 >&2 || true
  kube get pods --output wide >&2 || true
  fail "$1 did not roll out"
}

install_cilium() {
  local objects=$1 hash=$2 encryption=$3 present
  # From here on, the old hash would vouch for settings that are no longer those in force.
  present=$(kube get daemonset/cilium --ignore-not-found --output name)
  if [[ -n $present ]]; then kube annotate "$present" nestor/settings-; fi
  kubectl --kubeconfig "$ADMIN_CONF" apply --server-side --force-conflicts --field-manager nestor --filename "$objects"
  kube delete "$CILIUM_KINDS" --selector "nestor/cilium,nestor/cilium!=$hash"
  # These objects are no longer a release, which a `helm uninstall` would take the network down with.
  kube delete secret --selector owner=helm,name=cilium
  rolled_out deployment/cilium-operator
  rolled_out daemonset/cilium
  agent_reports "Encryption:[[:space:]]+$encryption"
  agent_reports 'KubeProxyReplacement:[[:space:]]+True'
  kube annotate --overwrite daemonset/cilium "nestor/settings=$hash"
}

case "${1:-} $#" in
  "bridge 3" | "bridge 4") bridge "$2" "$3" "${4:-}" ;;
  "keep-routes 2") keep_routes "$2" ;;
  "cilium 4") install_cilium "$2" "$3" "$4" ;;
  *) fail "usage: cni.sh bridge POD_CIDR TABLE [MTU] | cni.sh keep-routes TABLE | cni.sh cilium OBJECTS HASH ENCRYPTION" ;;
esac
