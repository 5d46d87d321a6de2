#!/usr/bin/env bash
# Sets up the pod network. Runs as root on a node, and is safe to repeat.
#   cni.sh bridge POD_CIDR TABLE             on every node, and at every boot
#       TABLE has one line for each node: "SUBNET ADDRESS", with "local" for this node's address
#   cni.sh cilium VERSION VALUES STAMP       on one control node
#       STAMP is recorded on Cilium's DaemonSet once all has been checked
set -euo pipefail

# Tells our routes from all others.
readonly ROUTE_PROTOCOL=177
readonly CONFLIST=/etc/cni/net.d/10-nestor-bridge.conflist
readonly ADMIN_CONF=/etc/kubernetes/admin.conf

fail() {
  echo "cni.sh: $*" >&2
  exit 1
}

write_conflist() {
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
      "hairpinMode": true,
      "ipam": { "type": "host-local", "ranges": [[{ "subnet": "$1" }]] }
    },
    { "type": "portmap", "capabilities": { "portMappings": true } }
  ]
}
JSON
  if cmp -s "$CONFLIST.draft" "$CONFLIST"; then rm "$CONFLIST.draft"; else mv "$CONFLIST.draft" "$CONFLIST"; fi
}

bridge() {
  local pod_cidr=$1 table=$2 subnet address own=""
  while read -r subnet address; do
    if [[ $address == local ]]; then
      own=$subnet
    else
      ip route replace "$subnet" via "$address" proto "$ROUTE_PROTOCOL"
    fi
  done <"$table"
  [[ -n $own ]] || fail "$table gives this node no subnet"

  ip route show proto "$ROUTE_PROTOCOL" | while read -r subnet _ address _; do
    grep -qxF "$subnet $address" "$table" || ip route delete "$subnet" proto "$ROUTE_PROTOCOL"
  done

  # The plugin's own masquerading would also hide a pod's address from the pods of other nodes.
  local rule=(POSTROUTING -s "$own" ! -d "$pod_cidr" -m comment --comment nestor-bridge -j MASQUERADE)
  iptables -w -t nat -C "${rule[@]}" 2>/dev/null || iptables -w -t nat -A "${rule[@]}"

  # Last, since the node turns Ready as soon as this file is there.
  write_conflist "$own"
}

kube() {
  kubectl --kubeconfig "$ADMIN_CONF" --namespace kube-system "$@"
}

cilium_cli() {
  KUBECONFIG=$ADMIN_CONF cilium "$@"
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

install_cilium() {
  local version=$1 values=$2 stamp=$3 releases
  # Helm refuses to go on from an operation that was interrupted.
  kube delete secret --selector 'owner=helm,name=cilium,status in (pending-install,pending-upgrade)'
  releases=$(kube get secret --selector owner=helm,name=cilium --output name)
  if [[ -z $releases ]]; then
    cilium_cli install --version "$version" --values "$values"
  else
    cilium_cli upgrade --version "$version" --values "$values"
    # An upgrade changes the ConfigMap, which running agents don't read again.
    kube rollout restart daemonset/cilium deployment/cilium-operator
    kube rollout status daemonset/cilium --timeout 10m
    kube rollout status deployment/cilium-operator --timeout 3m
  fi
  cilium_cli status --wait --wait-duration 10m
  agent_reports 'Encryption:[[:space:]]+Wireguard'
  agent_reports 'KubeProxyReplacement:[[:space:]]+True'
  kube annotate --overwrite daemonset/cilium "nestor/settings=$stamp"
}

case "${1:-} $#" in
  "bridge 3") bridge "$2" "$3" ;;
  "cilium 4") install_cilium "$2" "$3" "$4" ;;
  *) fail "usage: cni.sh bridge POD_CIDR TABLE | cni.sh cilium VERSION VALUES STAMP" ;;
esac
