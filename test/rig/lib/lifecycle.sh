# shellcheck shell=bash disable=SC2154 # $self is the main script's
# The commands: fetch, up, in and down.

fetch() {
  local dir
  case $1 in
    node) dir=$(node_layers) && kubernetes_programs ;;
    kubernetes) kubernetes_programs ;;
    helm) helm_program ;;
    prometheus) dir=$(prometheus_programs) && echo "$dir/usr/bin" ;;
    registry) dir=$(registry_program) && echo "$dir/usr/bin" ;;
    vm) vm_kernel ;;
    *) die "fetch takes node, kubernetes, helm, prometheus, registry or vm" ;;
  esac
}

inside() {
  (($#)) || die "in takes a command"
  if [[ $1 == --control-plane ]]; then
    RIG_DIR=$(first_node_dir) in_namespaces "${@:2}"
  elif is_vm; then
    in_vm "$@"
  else
    in_namespaces "$@"
  fi
}

on_node() (inside "$@" </dev/null)

on_control_plane() (inside --control-plane "$@")

api() { # PATH [CURL_OPTION...]: far cheaper than kubectl, which matters when several nodes boot at once
  local pki=/etc/kubernetes/pki
  on_control_plane curl -fsS -m 10 --cacert $pki/ca.crt --cert $pki/admin.crt --key $pki/admin.key \
    "https://127.0.0.1:6443$1" "${@:2}"
}

node_schedulable() {
  local node
  node=$(api "/api/v1/nodes/$(node_name)") && [[ $node == *KubeletReady* && $node != *'"taints"'* ]]
}

systemd_answers() { # or will never do so
  ! init_pid >/dev/null || (in_namespaces test -S /run/systemd/private)
}

start_namespaces() {
  local launcher
  read -ra launcher <<<"$(cgroup_launcher)"
  setsid -w "${launcher[@]}" "$self" _launch </dev/null >>"$RIG_DIR/log" 2>&1
  await systemd_answers
  init_pid >/dev/null || die "the node ended as it booted"
}

start_kubelet() {
  await on_node ctr -n k8s.io images import /usr/share/rig/image.tar
  if is_foreign_arch; then
    on_control_plane systemctl start kubelet
  else
    on_node systemctl enable --quiet --now kubelet
  fi
  await node_schedulable
}

start_kubernetes() { # in order, since a program that finds no API server backs off for seconds
  await api /readyz
  on_control_plane systemctl start kube-controller-manager kube-scheduler
  start_kubelet
  await api /api/v1/namespaces/default/serviceaccounts/default
  ! is_vm || on_node sync # so that the image outlasts a power cut
}

abandon() {
  say "the node did not come up"
  tail -n 30 "$RIG_DIR"/{log,console} >&2 2>/dev/null || true
  timeout 20 "$self" in journalctl --no-pager -n 40 </dev/null >&2 2>/dev/null || true
  down
}

create_instance() { # KIND: it is removed again unless the caller gets as far as clearing the trap on EXIT
  down
  mkdir -p "${RIG_DIR%/*}/"
  mkdir -m 700 "$RIG_DIR"
  echo "$1" >"$RIG_DIR/podmend-rig"
  trap abandon EXIT
  trap 'exit 130' INT TERM HUP
}

up() {
  ((EUID == 0)) || die "needs root"
  [[ $RIG_KIND =~ ^(namespace|vm)$ ]] || die "RIG_KIND is namespace or vm, not '$RIG_KIND'"
  [[ $RIG_KIND == vm ]] || ! is_foreign_arch || die "RIG_ARCH=$RIG_ARCH needs RIG_KIND=vm"
  [[ $RIG_DIR$RIG_CACHE != *[,:[:space:]]* ]] || die "RIG_DIR and RIG_CACHE cannot hold commas, colons or spaces"
  ! init_pid >/dev/null || return 0
  create_instance "$RIG_KIND"
  kubernetes_programs >"$RIG_DIR/kubernetes"
  write_layers
  write_pki 2>>"$RIG_DIR/log"
  start_namespaces
  ! is_vm || vm_create
  start_kubernetes
  trap - EXIT
}

init_ended() { thaw_cgroups && ! init_pid; }

down() {
  local pid
  [[ -e $RIG_DIR ]] || return 0
  if [[ ! -e $RIG_DIR/podmend-rig ]]; then
    rmdir "$RIG_DIR" 2>/dev/null || die "$RIG_DIR is not empty and is not a rig's folder"
    return
  fi
  remove_workers
  if pid=$(init_pid); then
    kill -KILL "$pid"
    await init_ended
  fi
  ! is_worker || unplug
  remove_cgroups
  rm -rf --one-file-system "$RIG_DIR"
}
