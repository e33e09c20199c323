# shellcheck shell=bash
# Programs from Debian's packages. They are unpacked, never installed, so nothing starts on this machine and nothing
# of it is replaced. Each folder's usr/ becomes a layer of the node's /usr.

debian_suite() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

debian_mirror() {
  # shellcheck disable=SC2016 # apt's own placeholder
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

unpack_packages() { # SUITE PACKAGE...
  local suite=$1 mirror deb dir apt=(apt-get -qq -o APT::Sandbox::User=root)
  [[ $(debian_mirror) ]] || apt-get update -qq || true
  if [[ $suite != "$(debian_suite)" ]]; then
    mirror=$(debian_mirror)
    [[ $mirror ]] || die "apt knows no Debian mirror to take $suite's packages from"
    mkdir -p apt/{lists/partial,cache}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >apt/sources.list
    apt+=(-o "Dir::State=$PWD/apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD/apt/cache"
      -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
      -o Acquire::Languages=none -o APT::Default-Release=)
    "${apt[@]}" update
  fi
  # Old package lists name files that the mirror no longer has.
  "${apt[@]}" download "${@:2}" || { "${apt[@]}" update || true; "${apt[@]}" download "${@:2}"; }
  for deb in *.deb; do dpkg-deb -x "$deb" .; done
  mkdir -p usr
  for dir in bin sbin lib; do [[ ! -d $dir ]] || cp -al "$dir" usr/; done
  rm -rf apt ./*.deb bin sbin lib usr/share/{doc,man}
}

base_programs() {
  cached "base-$(debian_suite)" unpack_packages "$(debian_suite)" \
    etcd-server runc containernetworking-plugins busybox-static dbus-daemon dbus-system-bus-common libdbus-1-3
}

containerd_programs() {
  local suite
  case ${CONTAINERD_VERSION:-} in
    '') suite=$(debian_suite) ;;
    1.6) suite=bookworm ;;
    1.7) suite=trixie ;;
    2) suite=forky ;;
    *) die "CONTAINERD_VERSION is 1.6, 1.7 or 2, not '$CONTAINERD_VERSION'" ;;
  esac
  cached "containerd-$suite" unpack_packages "$suite" containerd
}

prometheus_programs() {
  local promtool=promtool
  [[ $(debian_suite) != bookworm ]] || promtool=prometheus
  cached prometheus unpack_packages "$(debian_suite)" prometheus-node-exporter "$promtool"
}
