#!/usr/bin/env bash
# Runs a command beside a one-node cluster with a real kubelet, containerd and runc.
#
#   IMAGES='a.tar b.tar' run.sh COMMAND ...
#
# It needs root, the programs that `make test-node` links into bin/, and from Debian:
# runc containernetworking-plugins iproute2 iptables openssl.
#
# The cluster lives in network, mount and PID namespaces of its own, with no route
# out, so all of it ends with the command. Its logs stay in bin/node-logs.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
bin=$(realpath "$here/../../bin")

if [[ $$ != 1 ]]; then
  [[ $EUID == 0 ]] || { echo "$0 needs root" >&2; exit 1; }
  for program in runc ip iptables openssl /usr/lib/cni/bridge; do
    command -v $program >/dev/null || { echo "$program is missing; see the top of $0" >&2; exit 1; }
  done
  CONTAINERD_ROOT=$(mktemp -d)
  export CONTAINERD_ROOT
  trap 'rm -rf --one-file-system "$CONTAINERD_ROOT"' EXIT
  unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$@"
  exit
fi

state=/run/migslice-node
logs=$bin/node-logs
export PATH=$bin:$PATH KUBECONFIG=$state/admin.kubeconfig

start() {
  "$@" >"$logs/$1.log" 2>&1 </dev/null &
}

# As under systemd, the program starts again when it is killed.
supervise() {
  while true; do "$@" || sleep 1; done >"$logs/$1.log" 2>&1 </dev/null &
}

await() {
  for _ in $(seq 600); do "$@" >/dev/null 2>&1 && return; sleep 0.2; done
  echo "gave up waiting for: $*; see $logs" >&2
  exit 1
}

# The node gets the usual paths, so that the chart's defaults are what is tested.
isolate() {
  rm -rf "$logs"
  mkdir -p "$logs" /var/lib/kubelet /var/lib/cni
  for dir in /run /var/log /var/lib/kubelet /var/lib/cni; do mount -t tmpfs none $dir; done
  mount --make-rshared /
  mkdir -p $state
  # Plain files stand in for the sysctls that the kubelet insists on, so the host keeps its own.
  for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    file=$(mktemp -p $state)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
}

# The API server listens on the address of the "kubernetes" Service and calls webhooks
# at their pods' addresses, so there is no need for kube-proxy.
network() {
  ip link set lo up
  ip address add 10.96.0.1/32 dev lo
  # Without an address of its own a bridge takes one of its ports', and pods lose
  # their gateway when that port goes.
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip address add 10.88.0.1/16 dev cni0
  ip link set cni0 up
}

# identity FILE USER [GROUP]
identity() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,$2,$1${3:+,$3}" >>$state/tokens.csv
  cat >"$state/$1.kubeconfig" <<EOF
apiVersion: v1
kind: Config
clusters: [{name: node, cluster: {server: "https://127.0.0.1:443", certificate-authority: $state/tls.crt}}]
users: [{name: node, user: {token: "$token"}}]
contexts: [{name: node, context: {cluster: node, user: node}}]
current-context: node
EOF
  chmod 600 "$state/$1.kubeconfig"
}

control_plane() {
  openssl req -x509 -newkey rsa:2048 -nodes -keyout $state/tls.key -out $state/tls.crt -subj /CN=node -days 2 \
    -addext subjectAltName=IP:127.0.0.1,IP:10.96.0.1,IP:10.88.0.1 2>/dev/null
  identity admin admin system:masters
  identity controller-manager system:kube-controller-manager
  identity scheduler system:kube-scheduler
  identity kubelet system:node:node-0 system:nodes

  start etcd --data-dir $state/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --secure-port 443 --advertise-address 10.88.0.1 \
    --tls-cert-file $state/tls.crt --tls-private-key-file $state/tls.key --token-auth-file $state/tokens.csv \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction,OwnerReferencesPermissionEnforcement \
    --service-account-key-file $state/tls.key --service-account-signing-key-file $state/tls.key \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16 \
    --allow-privileged --enable-aggregator-routing --kubelet-preferred-address-types InternalIP
  await kubectl get --raw /readyz
  start kube-controller-manager --kubeconfig $state/controller-manager.kubeconfig --leader-elect=false --secure-port 0 \
    --use-service-account-credentials --service-account-private-key-file $state/tls.key --root-ca-file $state/tls.crt \
    --flex-volume-plugin-dir $state/flex-volumes
  start kube-scheduler --kubeconfig $state/scheduler.kubeconfig --leader-elect=false --secure-port 0
}

node() {
  install -D "$here/cni.conflist" $state/cni/10-bridge.conflist
  start containerd --config "$here/containerd.toml" --root "$CONTAINERD_ROOT"
  await ctr version
  for image in $IMAGES; do ctr --namespace k8s.io images import "$image" >/dev/null; done
  supervise kubelet --config "$here/kubelet.yaml" --kubeconfig $state/kubelet.kubeconfig --hostname-override node-0 --node-ip 10.88.0.1 -v 2
  await kubectl wait --for=condition=Ready node/node-0 --timeout=1s
  await kubectl get serviceaccount default
}

echo "==> Starting a cluster with $(kubelet --version)"
isolate
network
control_plane
node
trap 'cp -r /var/log/pods "$logs/"' EXIT
"$@"
