# shellcheck shell=bash
# Programs from Debian's packages. They are unpacked, never installed, so nothing starts on this machine and nothing
# of it is replaced. Each folder's usr/ becomes a layer of the node's /usr.

debian_suite() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

debian_mirror() {
  # shellcheck disable=SC2016 # apt's own placeholder
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

debian_source() { # SUITE: prints its line for a sources.list
  local mirror
  [[ $(debian_mirror) ]] || apt-get update -qq >&2 || true
  mirror=$(debian_mirror)
  [[ $mirror ]] || die "apt knows no Debian mirror to take $1's packages from"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main"
}

merge_usr() { # ROOT
  local dir
  mkdir -p "$1/usr"
  for dir in "$1"/{bin,sbin,lib,lib64}; do [[ ! -d $dir || -L $dir ]] || cp -al "$dir" "$1/usr/"; done
}

choose_packages() { # SUITE[/ARCH]: sets apt_options; the lists of any but this machine's own are kept in ./apt
  local arch
  apt_options=(-qq -o APT::Sandbox::User=root)
  [[ $(debian_mirror) ]] || apt-get update -qq || true
  [[ $1 != "$(debian_suite)" ]] || return 0
  if [[ $1 == */* ]]; then arch=${1#*/}; else arch=$(dpkg --print-architecture); fi
  mkdir -p apt/{lists/partial,cache}
  debian_source "${1%/*}" >apt/sources.list
  apt_options+=(-o "Dir::State=$PWD/apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD/apt/cache"
    -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o Acquire::Languages=none -o APT::Default-Release= -o "APT::Architecture=$arch" -o "APT::Architectures=$arch")
  apt-get "${apt_options[@]}" update
}

unpack_packages() { # SUITE[/ARCH] PACKAGE...
  local deb apt apt_options
  choose_packages "$1"
  apt=(apt-get "${apt_options[@]}")
  # Old package lists name files that the mirror no longer has.
  "${apt[@]}" download "${@:2}" || { "${apt[@]}" update || true; "${apt[@]}" download "${@:2}"; }
  for deb in *.deb; do dpkg-deb -x "$deb" .; done
  merge_usr .
  rm -rf apt ./*.deb bin sbin lib lib64 usr/share/{doc,man}
}

# With all that they depend on. They are only unpacked, so none of their programs runs on this machine.
unpack_with_dependencies() { # DIR SUITE ARCH PACKAGE...
  local source includes=("${@:4}")
  command -v mmdebstrap >/dev/null || die "mmdebstrap is missing; run test/setup platforms"
  source=$(debian_source "$2")
  mmdebstrap --quiet --variant=extract "--architectures=$3" "${includes[@]/#/--include=}" "$2" "$1" "$source"
  merge_usr "$1"
}

node_packages() { # NAME SUITE PACKAGE...: prints the folder that has them, for the node's architecture
  if is_foreign_arch; then
    cached "$1-$2-$(node_arch)" unpack_packages "$2/$(node_arch)" "${@:3}"
  else
    cached "$1-$2" unpack_packages "${@:2}"
  fi
}

base_programs() {
  cached "base-$(debian_suite)" unpack_packages "$(debian_suite)" \
    etcd-server runc containernetworking-plugins busybox-static dbus-daemon dbus-system-bus-common libdbus-1-3
}

containerd_programs() {
  local suite
  case ${CONTAINERD_VERSION:-} in
    '') if has_own_userland; then suite=$(node_suite); else suite=forky; fi ;;
    1.6) suite=bookworm ;;
    1.7) suite=trixie ;;
    2) suite=forky ;;
    *) die "CONTAINERD_VERSION is 1.6, 1.7 or 2, not '$CONTAINERD_VERSION'" ;;
  esac
  node_packages containerd "$suite" containerd
}

crun_programs() {
  local suite
  suite=$(node_suite)
  node_packages crun "$suite" crun libyajl2
}

prometheus_programs() {
  local promtool=promtool
  [[ $(debian_suite) != bookworm ]] || promtool=prometheus
  cached prometheus unpack_packages "$(debian_suite)" prometheus-node-exporter "$promtool"
}

registry_program() { cached registry unpack_packages "$(debian_suite)" docker-registry; }
