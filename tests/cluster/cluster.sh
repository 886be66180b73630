#!/bin/bash
# A real single-node Kubernetes, in network, mount and PID namespaces of its own. Needs root.
# usage: PENSTOCK=BINARY cluster.sh COMMAND...
# Runs COMMAND beside the cluster. When it ends, so does every process, mount, cgroup and file of the cluster.
# The node is $PENSTOCK_TEST_HOST. The binary is the image localhost/penstock, under the tags 1 and 2.
set -euo pipefail

node=10.200.0.1
# Folders that kubelet and the network plugins write to, whatever they are told.
fixed_folders=(/var/lib/kubelet /var/lib/cni /var/log/containers)

outside() {
  PENSTOCK_TEST_CLUSTER=$(mktemp -d -t penstock-cluster-XXXXXX)
  export PENSTOCK_TEST_CLUSTER
  hierarchies=$(findmnt --list --noheadings --output TARGET --types cgroup,cgroup2)
  made=()
  trap clean_up EXIT
  trap 'exit 143' INT TERM HUP
  for hierarchy in $hierarchies; do mkdir "$hierarchy/${PENSTOCK_TEST_CLUSTER##*/}"; done
  for folder in "${fixed_folders[@]}"; do
    [ -d "$folder" ] || { mkdir "$folder" && made+=("$folder"); }
  done
  # In the background, so that a signal is handled at once.
  unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$@" <&0 &
  wait $!
}

clean_up() {
  # Every process in a PID namespace ends with its first, and its mounts go with them.
  jobs -pr | xargs -r kill -KILL
  await remove_cgroups || true
  rm -rf --one-file-system "$PENSTOCK_TEST_CLUSTER"
  [ ${#made[@]} = 0 ] || rmdir "${made[@]}"
}

remove_cgroups() {
  for hierarchy in $hierarchies; do
    root=$hierarchy/${PENSTOCK_TEST_CLUSTER##*/}
    [ ! -d "$root" ] || find "$root" -depth -type d -delete || return 1
  done
}

background() { "$@" >"$1.log" 2>&1 & }

await() {
  for _ in $(seq 360); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.5
  done
  echo "timed out: $*" >&2
  return 1
}

isolate() {
  for folder in /run "${fixed_folders[@]}"; do mount -t tmpfs tmpfs "$folder"; done
  mount --make-rshared /
  ip link set lo up
  ip link add node0 type bridge
  ip addr add $node/24 dev node0
  ip link set node0 up
  ip route add 10.201.0.0/24 dev node0 # without a route, the node cannot reach Services
  # kubelet insists on these values; show it copies, so that the host keeps its own
  for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
    echo "${setting#*=}" >"sysctl-${setting#*/}"
    mount --bind "sysctl-${setting#*/}" "/proc/sys/${setting%=*}"
  done
}

# Starts again whenever it is killed, once nobody holds api-server.lock.
api_server() {
  while flock api-server.lock true; do
    kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --advertise-address $node \
      --service-cluster-ip-range 10.201.0.0/24 --service-account-issuer https://kubernetes.default.svc \
      --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
      --token-auth-file tokens.csv --authorization-mode RBAC --kubelet-preferred-address-types InternalIP &
    echo $! >api-server.pid
    wait $! || sleep 1
  done
}

control_plane() {
  openssl genrsa -out accounts.key 2048 2>/dev/null
  openssl rand -hex 16 >token
  echo "$(cat token),admin,admin,system:masters" >tokens.csv
  background etcd --data-dir etcd --unsafe-no-fsync
  background api_server
  await test -s certs/apiserver.crt
  kubectl config set-cluster test --server https://$node:6443 --certificate-authority "$PWD/certs/apiserver.crt"
  kubectl config set-credentials admin --token "$(cat token)"
  kubectl config set-context test --cluster test --user admin
  kubectl config use-context test
  await kubectl get --raw /readyz
  background kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --kube-api-qps 200 \
    --kube-api-burst 400 --service-account-private-key-file accounts.key --root-ca-file certs/apiserver.crt \
    --flex-volume-plugin-dir "$PWD/volume-plugins"
  background kube-scheduler --kubeconfig kubeconfig --leader-elect=false
}

# An image is a tar of layers and two JSON files, so no Docker is needed. Its files are in NAME/root.
import_image() {
  local name=$1 entrypoint=$2
  tar -C "$name/root" -cf "$name/layer.tar" .
  cat >"$name/config.json" <<END
{"architecture":"$(dpkg --print-architecture)","os":"linux","config":{"User":"65532:65532","Entrypoint":$entrypoint},
 "rootfs":{"type":"layers","diff_ids":["sha256:$(openssl sha256 -r "$name/layer.tar" | cut -d' ' -f1)"]}}
END
  echo '[{"Config":"config.json","RepoTags":["localhost/'"$name"':1"],"Layers":["layer.tar"]}]' >"$name/manifest.json"
  tar -C "$name" -c manifest.json config.json layer.tar | ctr -n k8s.io images import -
  rm -r "$name"
}

images() {
  install -D "$(command -v busybox)" busybox/root/bin/busybox
  import_image busybox '["/bin/busybox","sleep","inf"]'
  install -D "$PENSTOCK" penstock/root/usr/bin/penstock
  for file in $(ldd "$PENSTOCK" | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt; do
    install -D "$file" "penstock/root$file"
  done
  import_image penstock '["/usr/bin/penstock"]'
  ctr -n k8s.io images tag localhost/penstock:1 localhost/penstock:2
}

runtime() {
  mkdir cni
  cat >cni/pods.conflist <<END
{"cniVersion":"0.4.0","name":"pods","plugins":[{"type":"bridge","bridge":"cni0","isDefaultGateway":true,"hairpinMode":true,
 "ipam":{"type":"host-local","subnet":"10.202.0.0/24"}}]}
END
  cat >containerd.toml <<END
version = 2
root = "$PWD/containerd/root"
state = "$PWD/containerd/state"
grpc.address = "$CONTAINERD_ADDRESS"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/busybox:1"
restrict_oom_score_adj = true
cni.bin_dir = "/usr/lib/cni"
cni.conf_dir = "$PWD/cni"
END
  background containerd -c containerd.toml
  await test -S "$CONTAINERD_ADDRESS"
}

worker() {
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$CONTAINERD_ADDRESS
cgroupDriver: cgroupfs
cgroupRoot: /${PENSTOCK_TEST_CLUSTER##*/}
failSwapOn: false
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100
podLogsDir: $PWD/pods
volumePluginDir: $PWD/volume-plugins
resolvConf: ""
clusterDomain: cluster.local
clusterDNS: [$node]
# How soon a changed Secret reaches a pod's files. The default is a minute.
syncFrequency: 5s
END
  printf 'cluster.local {\n bind %s\n kubernetes {\n  kubeconfig %s test\n }\n}\n' $node "$KUBECONFIG" >Corefile
  background kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip $node --hostname-override node
  background kube-proxy --kubeconfig kubeconfig --hostname-override node --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  background coredns -conf Corefile
  await kubectl wait --for condition=Ready node/node --timeout 5s
  await kubectl get serviceaccount default
}

inside() {
  local state=$PENSTOCK_TEST_CLUSTER
  export KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/cache CONTAINERD_ADDRESS=$state/containerd.sock
  export PENSTOCK_TEST_HOST=$node PENSTOCK
  PENSTOCK=$(realpath -e "$PENSTOCK")
  # The cluster's network reaches nothing outside it.
  unset PENSTOCK_TEST_{KAFKA,REGISTRY,OPENSEARCH,MINIO,AZURITE,ELASTICMQ,MOTO} {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
  mkdir "$state/tmp"
  export TMPDIR=$state/tmp
  pushd "$state" >/dev/null
  {
    isolate
    runtime
    images &
    local importing=$!
    control_plane
    wait $importing
    worker
  } >setup.log
  popd >/dev/null
  "$@"
}

if [ $$ = 1 ] && [ -n "${PENSTOCK_TEST_CLUSTER:-}" ]; then inside "$@"; else outside "$@"; fi
